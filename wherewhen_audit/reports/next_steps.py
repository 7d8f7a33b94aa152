"""What to do after an audit or a scan. Code stands apart from the words, in one language, and runs as it is."""

import json
import shlex
from dataclasses import dataclass

_UNDECIDED = "select class_name, undecided, next_step from class_findings where undecided is not null"


@dataclass(frozen=True)
class NextStep:
    words: str
    code: str = ""


def _command(*words: str) -> str:
    return shlex.join(["wherewhen-audit", *words])


def after_audit(
    location: str, *, has_shortcuts: bool, is_unfinished: bool, is_tested: bool, has_undecided: bool
) -> list[NextStep]:
    location = location.rstrip("/")
    if has_shortcuts:
        repaired = f"{location}-repaired"
        options = shlex.join(["--out", repaired, "--cues-from", location])
        python = f"training_set = wa.open_run({json.dumps(location, ensure_ascii=False)}).augmented(training_set)"
        return [
            NextStep("Train on with the cues scrambled. In Python:", f"import wherewhen_audit as wa\n{python}"),
            NextStep(
                f"Audit the new model in the same way, with {options}. Then, in a shell:",
                _command("compare", location, repaired, "--shortcuts"),
            ),
        ]
    if is_unfinished:
        return [
            NextStep("Repeat the run's command, which resumes. To see how far it is:", _command("status", location))
        ]
    if not is_tested:
        return [NextStep("Run again with enough labelled clips of each class, and without --skip-cues.")]
    own = NextStep("To test a suspect of your own, repeat the run's command with --suspect-box or --suspect-edits.")
    if has_undecided:
        return [NextStep("See what would decide each class:", _command("sql", location, _UNDECIDED)), own]
    return [NextStep("Hold later models to this:", _command("report", location, "--fail-unless-ruled-out")), own]


def after_scan(location: str, *, is_partial: bool, has_failures: bool, has_leaks: bool) -> list[NextStep]:
    if is_partial:
        return [NextStep("Repeat the scan's command without --limit, which resumes.")]
    deal = NextStep(
        "Judge the pairs on the scan's page, and take the accepted clips out of their splits. Or deal new splits that "
        "keep every pair together, accepted or not:",
        _command("split", location, "--out", "clean.csv"),
    )
    audit = NextStep(
        "Audit a model with this added to its command, so that the clips of one recording count once"
        f"{', and accuracy on leaked and clean clips is given apart' * has_leaks}:",
        shlex.join(["--groups-from", location]),
    )
    retry = NextStep("Mend or bring back the clips that failed, and repeat the scan's command with --retry-failed.")
    return [retry] * has_failures + [deal] * has_leaks + [audit]
