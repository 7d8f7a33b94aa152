"""Promise 2, for the runs, scans and saved augmentations of release 3b39328.

That release made `format_2/`, which is never to be edited. On `clips.csv`, in which one clip fails:

    run/        run --masks-per-class 12 --suspect-box ..., again with --suspect-picture logo.png, then confirm
    repaired/   run --model model.py:repaired --masks-per-class 0 --cues-from run
    half/       run --masks-per-class 12, stopped by SIGTERM when two of the four classes' cues were tested

On `splits.csv`, `scan/` is a whole scan, and `half_scan/` one with `encoder/` that was stopped. `cues.safetensors` is
the augmentation of `run/`, and `every_kind.safetensors` also has a cue of each other kind. `answers/` has the views as
that release gave them, and six clips as it augmented them with the cues that hold no footage.
"""

import collections
import errno
import itertools
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

import wherewhen_audit as wa
from tests.released.helpers import answer_files, assert_same_rows, command, stored_files
from wherewhen_audit.cues.cue import by_chance, random_below
from wherewhen_audit.cues.kinds import colour
from wherewhen_audit.cues.saving import cues_from_bytes
from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.storage.folder import Folder

pytestmark = pytest.mark.usefixtures("format_2")

INPUTS = ["--dataset", "manifest", "--annotations", "clips.csv", "--model", "model.py:build", "--workers", "0"]
# The same trials are judged by a newer test, and told in other words.
REJUDGED = [f"{effect}_{end}" for effect in ("recall_lost", "others_captured") for end in ("low", "high")]
REJUDGED += ["proven", "proven_b", "sentence"]
# The model knows that class by its motion. New trials show that the swap only took away a logo or a cast.
WRONGLY_BLAMED = "action:left:scene"


def assert_answers(name, left_out=()):
    run, files = wa.open_run(name), answer_files(f"answers/{name}")
    assert files
    for file in files:
        rejudged = [*REJUDGED, "q_value"] * (file.stem == "shortcuts")
        assert_same_rows(run.arrow(f"from {file.stem}"), file, 1e-6, [*left_out, *rejudged])


def proven(name):
    return {row["cue_id"] for row in wa.open_run(name).rows("from shortcuts where proven")}


@pytest.mark.parametrize("name", ["run", "repaired", "half", "scan"])
def test_every_view_gives_the_released_answers_and_no_file_changes(name):
    before = stored_files(name)
    assert_answers(name)
    assert stored_files(name) == before


@pytest.mark.parametrize(("name", "newly"), [("run", set()), ("half", set()), ("repaired", {"action:left:scene"})])
def test_what_was_proven_still_is_and_an_open_cue_asks_for_a_resume(name, newly):
    """The release proved that scene in the first run, and missed it narrowly in the repaired one."""
    assert proven(name) == set(pd.read_parquet(f"answers/{name}/shortcuts.parquet").query("proven").cue_id) | newly
    assert wa.open_run(name).rows("from cue_outcomes where contains(why, 'lets the sample grow')")


def test_two_runs_compare_with_the_released_figures_and_a_class_at_zero_is_lost():
    """The release called that class's cues gone, and gave the stronger cue's other direction."""
    changes = wa.compare("run", "repaired", shortcuts=True)
    reworded = ["change", "measure", "effect_change", "effect_change_low", "effect_change_high"]
    assert_same_rows(
        pa.Table.from_pandas(changes), Path("answers/compared/shortcuts.parquet"), 1e-6, REJUDGED + reworded
    )
    assert changes.change.tolist() == ["class_lost", "class_lost", "stronger", "unchanged"]
    assert changes.effect_change.tolist() == pytest.approx([-1, -1, 11 / 36, -1 / 3])
    assert "swapped" not in command("compare", "run", "repaired", "--shortcuts")  # it stored no answers


def as_the_release_drew(cues, clip):
    """Which clips get which cue has changed since. What a cue does to a clip has not."""
    by_aspect = collections.defaultdict(list)
    for cue in sorted(cues, key=lambda cue: cue.kind.layer):
        by_aspect[cue.aspect].append(cue)
    counts = collections.Counter(alike[0].kind.shown_as for alike in by_aspect.values())
    for alike in by_aspect.values():
        cue = alike[random_below(len(alike))]
        shot, share = Shot(str(random_below(2**31)), "", clip), min(0.5, 1.5 / counts[cue.kind.shown_as])
        if isinstance(cue, colour.Colour):
            goal = shot.one_of(cue.marked if by_chance(share) else cue.others)
            clip = colour._changed(clip, (goal - colour._measures(shot)) * cue.differs).clamp(0, 1)
        else:
            clip = cue.scrambled(shot, share).clamp(0, 1)
    return clip


@pytest.mark.parametrize("name", ["cues", "every_kind"])
def test_a_saved_augmentation_edits_as_it_did_but_holds_no_footage(name):
    released = np.load("answers/augmented.npz")
    clips, saved = torch.from_numpy(released["clips"]) / 255, cues_from_bytes(Path(f"{name}.safetensors").read_bytes())
    torch.manual_seed(0)
    edited = torch.stack(
        [as_the_release_drew([cue for cue in saved.values() if not cue.holds_footage], clip) for clip in clips]
    )
    np.testing.assert_allclose(255 * edited, released[name], atol=1)
    for augment in [
        wa.load_augmentation(f"{name}.safetensors"),
        *[wa.open_run("run").augmentation()] * (name == "cues"),
    ]:
        augment.save("again.safetensors")
        again = cues_from_bytes(Path("again.safetensors").read_bytes())
        assert (set(again), augment(clips).shape) == (set(saved), clips.shape)
        held = [cue for cue in again.values() if cue.holds_footage]
        footage = [getattr(cue, key, torch.empty(0)) for cue in held for key in ("own", "others", "decoys")]
        footage += [cue.patches[:, :3] for cue in again.values() if hasattr(cue, "patches")]
        assert (bool(held), any(one.any() for one in footage)) == (True, False)


def test_a_mixture_of_two_released_runs_is_refused_and_left_as_it_is():
    shutil.copytree("repaired", "run", dirs_exist_ok=True)
    before = stored_files("run")
    assert "mixes the files of two runs" in command("status", "run", exit_code=2)
    assert "mixes the files of two runs" in command("run", *INPUTS, "--out=run", exit_code=2)
    assert stored_files("run") == before


def test_no_gate_passes_on_what_that_release_only_noted():
    record = json.loads(Path("scan/run.json").read_text())
    record["notes"].append("The split test is left out. /data/test holds no videos.")
    Path("scan/run.json").write_text(json.dumps(record))
    with pytest.raises(wa.AuditError, match="split test is left out"):
        wa.open_run("scan").require_whole(0.5)


@pytest.mark.slow
def test_it_reports_with_the_pictures_of_its_cues_and_gates():
    assert "marked, a logo or other mark" in command("report", "run", "--fail-on-proven", exit_code=1)
    assert Path("run/report.html").read_text().count("data:image/jpeg") >= 4 * len(proven("run"))
    assert "5 of 16 held-out clips" in command("report", "scan", "--fail-on-leaks", exit_code=1)
    assert Path("scan/report.html").read_text().count('<span class="reel" style="--frames:1">') >= 2 * 5
    excused = ["--excuse=left", "--excuse=marked", "--excuse=warm", "--allow-missing=0.1", "--examples=0"]
    command("report", "run", "--fail-on-proven", *excused)
    command("report", "half", "--fail-on-proven", *excused, exit_code=3)


@pytest.mark.slow
def test_a_half_finished_audit_resumes_and_proves_the_same_cues():
    assert "2 classes done, 2 to do" in command("status", "half")
    command("run", *INPUTS, "--out=half", "--masks-per-class=0")
    assert proven("half") == proven("run") - {"action:marked:suspected_picture", WRONGLY_BLAMED}
    assert not wa.open_run("half").rows("from cue_outcomes where contains(why, 'lets the sample grow')")


def test_a_half_finished_scan_resumes_and_looks_again_without_the_bars():
    [before] = wa.open_run("half_scan").rows("from coverage")
    run = wa.scan("splits.csv", out="half_scan", encoder="encoder")
    assert 0 < before["screened"] < len(run.rows("from inferred_groups")) == 40
    assert run.folder.dataset("screen").count_rows() == before["screened"] + 40
    assert ["An earlier release" in one._repr_html_() for one in (run, wa.open_run("scan"))] == [False, True]


@pytest.mark.slow
def test_a_finished_audit_keeps_its_files_scores_and_masks_and_its_suspicion_stays():
    before = stored_files("run")
    command("run", *INPUTS, "--out=run", "--masks-per-class=12")
    after = stored_files("run")
    assert {file.name for file, content in before.items() if after[file] != content} == {"run.json", "plan.parquet"}
    assert {file.parent.name for file in after.keys() - before.keys()} <= {
        "run",
        "segment",
        "shares",
        "propose",
        "trial",
        "reels",
        "corrections",
        "suspicions",
    }
    released = set(pd.read_parquet("answers/run/shortcuts.parquet").query("proven").cue_id)
    assert proven("run") == released - {WRONGLY_BLAMED}
    command("run", *INPUTS, "--out=run", "--masks-per-class=0", "--suspect-box=0,0,0.3,0.25")
    assert {"action:marked:suspected_picture", "action:marked:suspected_box"} <= set(
        wa.open_run("run").sql("from shortcuts").cue_id
    )


@pytest.mark.parametrize("writes", range(5))
@pytest.mark.slow
def test_a_migration_that_is_killed_loses_nothing(monkeypatch, writes):
    """It writes three tables, a suspected picture and the record."""
    counts, write = itertools.count(), Folder.write_bytes
    folder = wa.open_run("run").folder
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write_bytes", lambda *given: sys.exit() if next(counts) == writes else write(*given))
        with pytest.raises(SystemExit):
            folder.save_migration()
    for version in (2, 3):
        run = wa.open_run("run")
        assert (run.record.format_version, len(run.augmentation().cues)) == (version, 4)
        assert_same_rows(run.arrow("from cue_trials"), Path("answers/run/cue_trials.parquet"), 1e-6)
        run.folder.save_migration()


def test_it_opens_on_a_read_only_disk(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr("wherewhen_audit.storage.folder.write_whole", refuse)
    assert len(proven("run")) == 4
    assert Path(wa.open_run("run").report("elsewhere.html", examples=0)).is_file()


@pytest.mark.slow
def test_a_damaged_part_of_cue_tests_stops_the_gate_and_is_made_again():
    [part] = Path("run/cues").iterdir()
    part.write_bytes(part.read_bytes()[:-9])
    command("report", "run", "--fail-on-proven", "--excuse=marked", "--allow-missing=0.1", "--examples=0", exit_code=3)
    command("run", *INPUTS, "--out=run", "--masks-per-class=0")
    assert len(proven("run")) == 3
