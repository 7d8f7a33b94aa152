"""Folders that hold the files of two runs, or of two states of one, as a copy over an older copy leaves them."""

import random
import shutil
from pathlib import Path

import pytest

import wherewhen_audit as wa
from tests.pipeline.helpers import Recorder
from tests.python.cued_clips import CUES, NAMES, Reader, dataset, with_logo
from wherewhen_audit.pipeline.audit import run_audit
from wherewhen_audit.pipeline.inputs.python_call import read_call
from wherewhen_audit.reports import gates

CLIPS = dataset(with_logo, 20)
READS = {"logo": CUES["overlay"][1], "blind": lambda video: video[..., 40:, :8].mean((1, 2, 3, 4))}
LOGITS = "select clip_id, probe, variant, logits from logits order by all"
QUESTIONS = (LOGITS, "select cue_id, proven from shortcuts order by all", "select clip_id, status, labels from clips")


def audit(model, out, progress=None, **options):
    options = {"class_names": NAMES, "output": "logits", "masks_per_class": 0, "batch_size": 4, "out": out} | options
    config, live = read_call(Reader(READS[model], CLIPS), CLIPS, options)
    run_audit(config, progress or Recorder(), live)


class Copier(Recorder):
    """Copies the run while it is at work."""

    def __init__(self, source, target):
        super().__init__()
        self.source, self.target = source, target

    def advance(self, clips, failed):
        self.clips += clips
        if self.clips >= 8 and not self.target.exists():
            shutil.copytree(self.source, self.target)


def passes_gate(run):
    """But for its check that the model has learned something, which the blind one has not."""
    try:
        run.require_whole(0)
        gates.require_cues_tested(run)
    except wa.AuditError:
        return False
    return not run.rows("from shortcuts where proven")


def files_of(folder):
    found = (file for file in sorted(folder.rglob("*")) if file.is_file())
    return {
        file.relative_to(folder): file.read_bytes() for file in found if file.parent.name not in ("cache", "claims")
    }


@pytest.fixture(scope="module")
def states(tmp_path_factory):
    """By name: the files, the model, the answers, and whether the gate passes."""
    top = tmp_path_factory.mktemp("states")
    audit("blind", top / "blind")
    audit("logo", top / "logo", limit=10, skip_cues=True)
    shutil.copytree(top / "logo", top / "logo-early")
    audit("logo", top / "logo", Copier(top / "logo", top / "logo-live"))
    shutil.copytree(top / "logo-live", top / "logo-fork")
    audit("logo", top / "logo-fork", limit=19, skip_cues=True)
    runs = {folder.name: wa.open_run(folder) for folder in sorted(top.iterdir())}
    found = {
        name: (files_of(top / name), name.partition("-")[0], list(map(run.rows, QUESTIONS)), passes_gate(run))
        for name, run in runs.items()
    }
    assert [name for name, state in found.items() if state[3]] == ["blind"]
    assert runs["logo"].rows("from shortcuts where proven")
    return found


def mixed(states, folder, seed):
    """Each file of the first is there, and some of the second's over them, or only some of either's."""
    draw = random.Random(seed)
    names, shares = draw.sample(sorted(states), 2), draw.choice([(1, 1), (1, 1), (1, 0.5), (0.7, 0.7), (0.8, 1)])
    for name, share in zip(names, shares, strict=True):
        for path, content in states[name][0].items():
            if draw.random() < share:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(content)
    record = files_of(folder).get(Path("run.json"))
    return next((name for name in names if states[name][0][Path("run.json")] == record), None)


@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 120), marks=pytest.mark.slow)])
def test_a_mixture_gives_the_results_that_its_record_names_or_a_refusal(states, tmp_path, seeds):
    outcomes = set()
    for seed in seeds:
        name = mixed(states, folder := tmp_path / str(seed), seed)
        before = files_of(folder)
        try:
            run = wa.open_run(folder)
            answers = list(map(run.rows, QUESTIONS))
        except wa.AuditError:
            outcomes.add("refused")
            continue
        outcomes.add("read")
        if name == "logo-live":  # the rows that its command went on to write are its own too
            assert all(row in states["logo"][2][0] for row in answers[0]), seed
        else:
            assert answers == states[name][2], seed
        assert passes_gate(run) <= (files_of(folder) == states["blind"][0]), seed
        assert files_of(folder) == before
    assert outcomes == {"refused", "read"}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
def test_a_resumed_mixture_ends_right_or_is_refused_and_loses_no_other_runs_file(states, tmp_path, seed):
    name = mixed(states, tmp_path, seed)
    before = files_of(tmp_path)
    for model in ("logo", "blind"):
        if name is None or states[name][1] != model:
            with pytest.raises(wa.AuditError, match=r"something else|no run\.json"):
                audit(model, tmp_path)
            continue
        audit(model, tmp_path)
        run = wa.open_run(tmp_path)
        assert list(map(run.rows, QUESTIONS[:2])) == states[model][2][:2]
        assert passes_gate(run) == states[model][3]
    own = [
        content for state in states.values() if name and state[1] == states[name][1] for content in state[0].values()
    ]
    assert set(before.values()) - set(own) <= set(files_of(tmp_path).values())


def test_an_older_state_under_a_whole_run_changes_nothing(states, tmp_path):
    for name in ("logo-early", "logo-live", "logo"):
        for path, content in states[name][0].items():
            (tmp_path / path).parent.mkdir(exist_ok=True)
            (tmp_path / path).write_bytes(content)
    run = wa.open_run(tmp_path)
    assert (list(map(run.rows, QUESTIONS)), run.folder.foreign_parts()) == (states["logo"][2], [])
