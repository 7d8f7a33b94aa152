"""Whether a run is whole enough for a gate to pass it. What a gate finds, it finds in any run."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from wherewhen_audit.datasets.readers.assembly import NoAnnotationsError, NoVideosError
from wherewhen_audit.errors import AuditError, RunStoppedError
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.dataset_part import present_option
from wherewhen_audit.reports.outcomes import reasons
from wherewhen_audit.schemas.run_record import TORCH_DATASET, Invocation
from wherewhen_audit.text import counted, first_few

# Of a dataset, root, annotations and split: what is no longer as it was, in words.
Change = Callable[[str, str | None, str | None, str | None], str | None]

# Labels are those of the plan, so a class that --limit left out whole is not among these.
_LOST_CLASSES = """
    select distinct class_name
    from (
        select unnest(map_keys(labels)) as head, unnest(map_values(labels)) as class_name
        from stored_plan anti join (from latest_screen where error is null) using (clip_id)
    )
    anti join (from class_verdicts where verdict <> 'too_few_clips') using (head, class_name)
    anti join excused_classes using (head, class_name)
    where head <> 'noun' and head not in (from multi_label_heads)
    order by class_name
"""
_POWERLESS = """
    select distinct class_name from cue_findings
    where outcome = 'undecided' and added.has_power is not true order by class_name
"""
# The second bound is two standard errors of the kappa of a model that guesses.
_AT_CHANCE = """
    with kappas as (select head, avg(kappa) as kappa from class_recalls where probe = 'intact' group by head)
    select head, accuracy from head_accuracy join kappas using (head)
    where head <> 'noun' and kappa < greatest(0.05, 2 / sqrt(clips * greatest(1, classes - 1))) order by head
"""
_NEVER_RECOGNISED = """
    select class_name from class_verdicts semi join (from cue_coverage where tested) using (head, class_name)
    anti join excused_classes using (head, class_name) where accuracy = 0 order by class_name
"""
_UNPARTED = """
    select class_name, kind, why from cue_outcomes semi join cue_coverage using (head, class_name)
    where outcome = 'undecided' and cue_id is null and kind in (select shown_as from cue_kinds where swaps is not null)
"""


def require_whole(run: StoredRun, allowed_missing_share: float, change: Change) -> None:
    record, [coverage] = run.record, run.rows("from coverage")
    annotated = max(record.dataset.audited_clips, coverage["planned"])
    missing = annotated - coverage["screened"]
    require_one_run(run)
    for fault in record.faults:
        raise _refusal(f'it was made with the note "{fault}"', "Put that right, and repeat the run's command")
    if unread := record.dataset.unread_splits:
        remedy = "Bring its videos back, or name the splits that you have, as in --split train,val, and scan again"
        raise _refusal(f"it lacks the split {first_few(unread)}", remedy)
    if empty := sorted(set(record.dataset.empty_classes) - {one.class_name for one in run.excuses if not one.kind}):
        remedy = "Bring its videos back or remove the folder, and repeat the run's command"
        raise _refusal(f"the folder of the class {first_few(empty)} holds no video", remedy)
    if not coverage["planned"]:
        raise _refusal("it has no plan.parquet", "Repeat the run's command")
    if missing > allowed_missing_share * annotated + 1e-9:
        parts = {"pending": coverage["pending"], "left out by --limit": annotated - coverage["planned"]}
        parts["absent or failed"] = missing - sum(parts.values())
        causes = ", ".join(f"{count:,} {cause}" for cause, count in parts.items() if count)
        remedy = "Repeat the run's command, with --retry-failed and no --limit, or state a share with --allow-missing"
        if coverage["absent"] and record.kind == "audit":
            remedy += f". To judge only the clips on disk, repeat it with {present_option(record.dataset)}"
        raise _refusal(f"it lacks {missing:,} of {counted(annotated, 'clip')} ({causes})", remedy)
    last = record.last_command
    if last and last.finished_at is None:
        raise _refusal(f"its `{last.command}` has not finished", "Wait for it, or repeat it")
    if last and (found := _change_since(run, last, change)):
        raise _refusal(f"its data have changed since: {found}", "Repeat the run's command")


def require_one_run(run: StoredRun) -> None:
    if foreign := run.folder.foreign_parts():
        raise _refusal(
            f"{run.folder.location} also holds files of another run, or of a later state of this one "
            f"({first_few(foreign)})",
            "Copy the run that you mean into an empty folder, or repeat its command here",
        )


def require_classes_kept(run: StoredRun) -> None:
    if lost := [row["class_name"] for row in run.rows(_LOST_CLASSES)]:
        raise _refusal(f"too few clips of {first_few(lost)} are left to judge", "Bring them back, or give --excuse")


def require_recognition(run: StoredRun) -> None:
    """A model that knows nothing rests on no shortcut."""
    for row in run.rows(_AT_CHANCE):
        cause = f"the model gets {row['accuracy']:.0%} of the {row['head']} labels right, which guessing might too"
        raise _refusal(cause, "Check its training, and whether it is fed rightly, with `check`")


def require_classes_recognised(run: StoredRun) -> None:
    if lost := [row["class_name"] for row in run.rows(_NEVER_RECOGNISED)]:
        raise _refusal(f"the model recognises no clip of {first_few(lost)}", "Train it further, or give --excuse")


def require_judged(run: StoredRun) -> None:
    if not run.record.model.has_scores:
        raise _refusal(
            "verdicts on motion need scores, and the model gives only names", "Give --fail-on-proven instead"
        )
    if not run.rows("from class_verdicts where head <> 'noun' and reliance_low is not null"):
        raise _refusal("no class could be judged", "The column why_no_verdict of class_verdicts says what is lacking")


def require_cues_tested(run: StoredRun) -> None:
    coverage = run.rows("from cue_coverage anti join excused_classes using (head, class_name)")
    for name in run.unfinished_suspicions():
        remedy = f"Repeat the run's command with the option that gave it and --retry-failed, or with --withdraw {name}"
        raise _refusal(f"{name} is not tested on every class", remedy)
    if not run.rows("from cue_coverage where tested") or run.has_unfinished_cue_tests():
        raise _refusal(
            "it lacks finished cue tests, which take 8 clips of each class from 4 source groups",
            "Repeat the run's command, without --skip-cues, and with --retry-failed if any have failed",
        )
    if untested := [row["class_name"] for row in coverage if not row["tested"]]:
        raise _refusal(
            f"the cues of {counted(len(untested), 'class', 'classes')} were not tested ({first_few(untested)})",
            "Finish the run, add clips of them, or give --excuse",
        )
    if unparted := run.rows(_UNPARTED):
        kind, why = unparted[0]["kind"], unparted[0]["why"]
        classes = first_few(row["class_name"] for row in unparted if row["kind"] == kind)
        raise _refusal(f"the {kind} of {classes} was not tested", f"{why} Or give --excuse '*:{kind}'")
    if weak := [row["class_name"] for row in run.rows(_POWERLESS)]:
        raise _refusal(
            f"the cues of {first_few(weak)} were tried on too few source groups to prove any effect",
            "Add recordings of them, or give --excuse",
        )


def require_decided(run: StoredRun) -> None:
    [found] = run.rows("select count(*) as undecided from cue_outcomes where outcome = 'undecided'")
    for first in reasons(run, "outcome = 'undecided'"):
        cause = f"the view cue_outcomes has {counted(found['undecided'], 'undecided row')}"
        raise _refusal(cause, f"The first is {first.removesuffix('.')}")


def _refusal(cause: str, remedy: str) -> RunStoppedError:
    return RunStoppedError(f"The gate cannot pass this run: {cause}. {remedy}.")


def _change_since(run: StoredRun, last: Invocation, change: Change) -> str | None:
    """None where the data are out of this machine's reach."""
    if run.record.dataset.name == TORCH_DATASET or "dataset" not in last.options:
        return None
    root, annotations, split = (last.options.get(name) for name in ("root", "annotations", "split"))
    with contextlib.chdir(last.working_folder if Path(last.working_folder).is_dir() else os.curdir):
        try:
            return change(last.options["dataset"], root, annotations, split)
        except (NoVideosError, NoAnnotationsError, OSError):
            return None
        except AuditError as error:
            if (place := annotations or root) and Path(place).exists():
                raise _refusal("its dataset can no longer be read", str(error).rstrip(".")) from None
            return None
