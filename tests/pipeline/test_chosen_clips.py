"""`--where`, `--mask-clips`, and a dataset of which only a part is on disk."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import wherewhen_audit as wa
from testbed.documented import DOCS
from testbed.tensor_clips import COLOURS, ColourClips, ColourNet
from tests.epic_tree import write_epic_tree
from tests.pipeline.helpers import Recorder, audit, command_line
from tests.released.helpers import command


@pytest.fixture
def partial(inputs):
    """With 500 more clips that are absent, of which every one of a class `blue`."""
    rows = pd.read_csv(inputs["annotations"]).query("label != 'blue'")
    absent = pd.DataFrame({"clip_id": range(500), "label": [COLOURS[n % 3] for n in range(500)], "group": "gone"})
    rows = pd.concat([rows.assign(participant="P01"), absent.assign(path=absent.clip_id.map("{}.mp4".format))])
    rows.to_csv(inputs["annotations"], index=False)
    return inputs | {"skip_cues": True}


def run_command(inputs, **changes):
    return command(*command_line(inputs, **changes)[3:])


def explained(run):
    return set(run.sql("from explanations").clip_id)


def test_a_partial_download_leads_with_what_is_there_and_names_the_option_that_audits_it(partial):
    printed = run_command(partial)
    assert "24 clips on disk: 24 screened, 0 explained, 0 failed." in printed
    assert "Screening: 24 of 24 clips" in printed
    assert (printed.count("500 "), "blue" in printed, "1 whole class" in printed) == (1, False, True)
    assert "add --where present." in printed
    assert "blue" not in Path(partial["out"], "report.html").read_text().partition('id="methods"')[0]
    assert "Failed" not in command("status", partial["out"])
    gate = ["report", partial["out"], "--fail-on-shortcuts", "--excuse=red", "--excuse=green", "--examples=0"]
    assert "with --where present" in command(*gate, exit_code=3)

    run_command(partial, where="present")
    assert "The gate judges only the 24 of 524 clips where present." in command(*gate)
    assert "keeps its --where present" in run_command(partial)
    assert "24 clips on disk" in run_command(partial, where="")


def test_the_gate_on_what_was_present_does_not_pass_once_more_has_arrived(inputs, tmp_path):
    (tmp_path / "videos/blue").rename(tmp_path / "away")
    run = audit(inputs, skip_cues=True, where="present")
    run.require_whole(0)
    (tmp_path / "videos/red/0.mp4").unlink()
    run.require_whole(0)
    (tmp_path / "away").rename(tmp_path / "videos/blue")
    with pytest.raises(wa.AuditError, match="more clips are on disk"):
        run.require_whole(0)
    audit(inputs, skip_cues=True).require_whole(0)


def test_more_masks_under_skip_cues_cost_no_finding_whatever_the_segmenter(inputs):
    before, recorder = audit(inputs).rows("from cue_outcomes"), Recorder()
    run = audit(inputs, recorder, skip_cues=True, segmenter="motion", mask_clips="red-0")
    assert run.rows("from cue_outcomes") == before
    assert (run.rows("from shortcuts") != [], explained(run)) == (True, {"red-0"})
    assert any("new masks get no shares" in note for note in recorder.notes)


def test_unlabelled_clips_have_mean_masks_and_compare_by_their_answers(inputs):
    pd.read_csv(inputs["annotations"]).drop(columns="label")[:6].to_csv(inputs["annotations"], index=False)
    run = audit(inputs, masks_per_class=1)
    assert set(run.mean_masks("predicted")) == set(wa.compare(run, run, masks=True).class_name) == set(COLOURS)


def test_a_part_may_grow_but_loses_no_scored_clip(partial):
    recorder = Recorder()
    audit(partial, where="metadata['participant'] = 'P01' and labels['action'] = 'red'")
    run = audit(partial, recorder, where="metadata['participant'] = 'P01'")
    assert (recorder.clips, run.record.dataset.chosen_clips, len(run.sql("from predictions"))) == (12, 24, 24)
    with pytest.raises(wa.AuditError, match=r"leaves out 12 clips that .* has scored"):
        audit(partial, where="labels['action'] = 'red'")
    assert len(wa.open_run(partial["out"]).sql("from predictions")) == 24
    assert "2 labelled classes" in command("check", *command_line(partial, where="present", sample=4)[4:])


def test_the_conditions_in_the_manual_choose_clips_of_epic(tmp_path):
    write_epic_tree(tmp_path, videos=["P02_12", "P03_21"], absent=["P01_11"])
    model = ColourNet(lambda score, video: {"verb": score(video).repeat(1, 33)[:, :97]})
    options = {"root": tmp_path, "frames": 4, "size": 16, "resize": 16, "skip_cues": True, "masks_per_class": 0}
    commands = re.findall("^wherewhen-audit run .* --where .*", (DOCS / "datasets.md").read_text(), re.MULTILINE)
    runs = [
        wa.audit(model, "epic", where=shlex.split(line)[-1], out=tmp_path / str(number), **options)
        for number, line in enumerate(commands)
    ]
    assert [len(run.sql("from clips where status = 'screened'")) for run in runs] == [4, 2]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("metadata['participant_id'] = 'P01'", r"No clip meets .* metadata\['participant'\] = 'P01'"),
        ("status = 'screened'", "Write a condition on clip_id, path"),
        ("labels['action'] = 'blue'", "is absent"),
        ("true; drop table clips", "cannot be applied"),
        ("clip_id in (select content from read_text('clips.csv'))", "cannot be applied"),
    ],
)
def test_a_condition_that_chooses_nothing_says_why_and_starts_no_run(partial, condition, message):
    with pytest.raises(wa.AuditError, match=message):
        audit(partial, where=condition)
    assert not Path(partial["out"], "run.json").exists()


def test_masks_go_to_the_clips_that_a_list_a_file_or_a_run_names(inputs, tmp_path):
    options = inputs | {"skip_cues": True, "limit": 3}
    run = audit(options, mask_clips="red-33, blue-2")
    assert (explained(run), run.record.masks_planned) == ({"red-33", "blue-2"}, 2)
    assert explained(audit(options, out=str(tmp_path / "second"), mask_clips=run)) == explained(run)
    (tmp_path / "ids.csv").write_text("Hard clips\n\nNote;Clip ID\nx;green-1\n")
    (tmp_path / "ids.txt").write_text("\ngreen-4 \r\n")
    for name in ("ids.csv", "ids.txt"):
        run = audit(options, mask_clips=str(tmp_path / name))
    assert explained(run) == {"red-33", "blue-2", "green-1", "green-4"}
    for given, message in [("red-333", "'red-333' is not among .* such as 'red-33'"), ([], "names no clip")]:
        with pytest.raises(wa.AuditError, match=message):
            audit(options, mask_clips=given)


def test_a_datasets_items_are_chosen_by_their_indices(tmp_path):
    options = {"class_names": COLOURS, "skip_cues": True, "out": tmp_path / "run"}
    with pytest.raises(wa.AuditError, match="Subset"):
        wa.audit(ColourNet(), ColourClips(), where="labels['action'] = 'red'", **options)
    run = wa.audit(ColourNet(), ColourClips(), where="clip_id::integer < 12", mask_clips=range(2), **options)
    assert (len(run.sql("from predictions")), run.masks([1, 0]).clip_ids) == (12, ["1", "0"])
    query = "select count(*) as cells, bool_and(x = source_x) as same from mask_cells join mine using (clip_id)"
    assert run.rows(query, mine=pd.DataFrame({"clip_id": [1]})) == [{"cells": 4 * 16 * 16, "same": True}]
