"""Trials as ordinary items: batched, halved, resumed and planned in rounds, on frames that are decoded once."""

import itertools
import os
import shutil
import signal
from collections import Counter

import pytest
import torch

import wherewhen_audit as wa
from tests.python.cued_clips import CUES, NAMES, Reader, dataset, footage, with_logo
from tests.python.helpers import gate
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.engine import frame_cache
from wherewhen_audit.pipeline.steps import cue_items
from wherewhen_audit.pipeline.steps.propose import Propose
from wherewhen_audit.pipeline.steps.trial import Trials

READ_LOGO = CUES["overlay"][1]
OPTIONS = {"class_names": NAMES, "output": "logits"}
TRIALS = "select * replace (round(intact_lead, 2) as intact_lead, round(edited_lead, 2) as edited_lead, "
TRIALS += "round(control_lead, 2) as control_lead) from cue_trials"


class Counted(list):
    def __init__(self, items):
        super().__init__(items)
        self.reads = Counter()

    def __getitem__(self, index):
        self.reads[index] += 1
        return super().__getitem__(index)


@pytest.fixture(scope="module")
def clips():
    return dataset(with_logo)


@pytest.fixture(scope="module")
def whole(clips, tmp_path_factory):
    return wa.audit(Reader(READ_LOGO, clips), clips, out=tmp_path_factory.mktemp("run"), masks_per_class=0, **OPTIONS)


def batch_sizes(monkeypatch):
    sizes, compute = [], Trials.compute
    monkeypatch.setattr(
        Trials, "compute", lambda self, batch, *rest: sizes.append(len(batch.items)) or compute(self, batch, *rest)
    )
    return sizes


def test_a_trial_stores_the_answer_and_the_scores_and_a_cue_has_a_row_for_each_fold(whole):
    query = "select distinct intact_answer, edited_answer, control_answer from cue_trials where cue_id = ? and is_added"
    [answers] = whole.rows(query, [overlay := f"action:{NAMES[1]}:overlay"])
    assert list(answers.values()) == [NAMES[0], NAMES[1], NAMES[0]]
    for row in whole.rows("from latest_trial join stored_edited_logits using (item_id) where edited is not null"):
        assert row["edited"]["class_index"] == torch.tensor(row["edited_logits"]).argmax()
    query = "from latest_propose join tried_cues using (name) where item_id = proposal_id and cue_id = ?"
    folds = whole.rows(query, [overlay])
    tried = [{turn["clip_id"] for turn in fold["tried_on"]} for fold in folds]
    assert (len(folds), len(set().union(*tried))) == (3, 24)
    assert all(
        fold["proposed_by"] and not own & set(fold["proposed_by"]) for fold, own in zip(folds, tried, strict=True)
    )


@pytest.mark.slow
def test_a_model_with_room_for_two_clips_and_no_gradients_finishes(audit, clips, whole, monkeypatch):
    def cramped(video):
        if len(video) > 2 and is_built:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return READ_LOGO(video).detach()

    is_built, sizes = False, batch_sizes(monkeypatch)
    model, is_built = Reader(cramped, clips), True
    run = audit(model, clips, **OPTIONS)
    assert (run.rows("from failures"), run.rows(TRIALS)) == ([], whole.rows(TRIALS))
    assert sizes[0] > 2 >= max(sizes[5:])


@pytest.mark.slow
def test_a_stopped_run_resumes_trial_by_trial_and_shows_no_half_tested_cue(audit, clips, whole, monkeypatch):
    sizes = batch_sizes(monkeypatch)

    def stopping(video):
        if len(sizes) == 20:
            os.kill(os.getpid(), signal.SIGTERM)
        return READ_LOGO(video)

    with pytest.raises(SystemExit, match="Stopped by SIGTERM"):
        audit(Reader(stopping, clips), clips, batch_size=3, **OPTIONS)
    stopped = wa.open_run("run")
    assert (stopped.folder.dataset("trial").count_rows(), stopped.rows("from shortcuts")) == (19 * 3, [])
    monkeypatch.setattr(Propose, "compute", None)
    run = audit(Reader(READ_LOGO, clips), clips, batch_size=3, **OPTIONS)
    assert max(sizes) == 3
    assert run.folder.dataset("trial").count_rows() == whole.folder.dataset("trial").count_rows() == sum(sizes) - 3
    assert run.rows(TRIALS) == whole.rows(TRIALS)


@pytest.mark.parametrize("share", [1 / 16, 0])
def test_a_clip_is_read_once_and_a_lost_cache_changes_no_result(audit, clips, whole, monkeypatch, share):
    monkeypatch.setattr(frame_cache, "MEMORY_SHARE", share)
    monkeypatch.setattr(cue_items, "_HELD_BYTES", 2**27 * share)
    items = Counted(clips)
    assert audit(Reader(READ_LOGO, clips), items, **OPTIONS).rows(TRIALS) == whole.rows(TRIALS)
    median_reads = sorted(items.reads.values())[len(items) // 2]  # a few items are also read before the run
    assert median_reads == 1 if share else median_reads > 4


def test_a_second_model_takes_over_the_proposals(audit, clips, whole, monkeypatch):
    monkeypatch.setattr(Propose, "shots", None)
    run = audit(Reader(READ_LOGO, clips, scale=2), clips, cues_from=whole.folder.location, **OPTIONS)
    query = "select cue_id, sha256, proven from shortcuts join tried_cues using (cue_id) order by cue_id"
    assert (run.rows("from failures"), run.rows(query)) == ([], whole.rows(query))


@pytest.mark.slow
def test_proposals_from_other_pixels_are_not_taken_over_nor_taken_for_the_same_cue(audit, clips, whole):
    """The mirror keeps every id, label, group and mean."""
    mirrored = [(video.flip(-1), *rest) for video, *rest in clips]
    model = Reader(lambda video: READ_LOGO(video.flip(-1)), mirrored)
    run = audit(model, mirrored, cues_from=whole.folder.location, **OPTIONS)
    assert "top left" in run.rows("from shortcuts where proven and class_name = ?", [NAMES[1]])[0]["description"]
    assert run.rows("select proven from shortcuts where cue_id like '%:earlier_overlay'") == [{"proven": False}]
    with pytest.raises(wa.AuditError, match="other footage"):
        wa.compare(whole, run, shortcuts=True)


@pytest.mark.parametrize("lost", ["propose", "trial"])
@pytest.mark.slow
def test_a_copy_that_lacks_rows_passes_no_gate_and_is_mended(audit, clips, whole, lost):
    shutil.copytree(whole.folder.location, "run", ignore=shutil.ignore_patterns(lost))
    assert gate("--examples=0").exit_code == 3
    with pytest.raises(wa.AuditError, match=f"lacks its {lost}/part"):
        wa.compare(whole, "run", shortcuts=True)
    assert audit(Reader(READ_LOGO, clips), clips, **OPTIONS).rows(TRIALS) == whole.rows(TRIALS)


@pytest.mark.slow
@pytest.mark.parametrize("step", [Propose, Trials])
def test_one_clip_that_breaks_in_many_items_counts_as_one(audit, monkeypatch, step):
    class Breaking(list):
        broken = None

        def __getitem__(self, index):
            if index == self.broken:
                raise OSError("bad sector")
            return super().__getitem__(index)

    class Labels(torch.nn.Module):
        def forward(self, video):
            return video.mean((1, 2, 3, 4))[:, None] * torch.arange(40) - 4

    def breaking(*arguments):
        items.broken = 0
        return furnish(*arguments)

    labels = (torch.rand(32, 40, generator=torch.Generator().manual_seed(0)) < 0.5).int().tolist()
    items, furnish = Breaking((as_video(footage(n)[:2, ::4, ::4]), labels[n]) for n in range(32)), step.furnish
    monkeypatch.setattr(frame_cache, "MEMORY_SHARE", 0)
    monkeypatch.setattr(step, "furnish", breaking)
    [failed] = audit(Labels(), items, multi_label=True).rows("from failures where stage = ?", [step.name])
    assert "bad sector" in failed["example_error"]
    assert step is Propose or failed["clips"] == 1


def test_every_class_is_tested_although_there_are_more_classes_than_clips(audit):
    subsets = list(itertools.islice(itertools.combinations(range(16), 8), 0, None, 600))[:18]
    items = [(as_video(footage(n)[:2, ::4, ::4]), [int(n in subset) for subset in subsets]) for n in range(16)]

    class Labels(torch.nn.Module):
        def forward(self, video):
            return video.mean((1, 2, 3, 4))[:, None] * torch.arange(18) - 4

    assert audit(Labels(), items, multi_label=True).sql("from cue_coverage").tested.tolist() == [True] * 18
