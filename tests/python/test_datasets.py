"""A torch Dataset, a DataFrame or a folder, audited in one call."""

import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import wherewhen_audit as wa
from testbed.tensor_clips import COLOURS, ColourClips, ColourNet
from tests.models.toy_project import colour_dataset
from tests.python.helpers import accuracy, notes, stored_logits
from wherewhen_audit.datasets.torch_items import TorchItems


@pytest.mark.slow
def test_one_call_gives_verdicts_masks_and_a_report_that_outlives_the_process(audit, tmp_path):
    clips = ColourClips(wrap=lambda video, label, index: (video, COLOURS[label], f"<camera {index // 6}>"))
    run = audit(ColourNet(), clips, class_names=COLOURS, masks_per_class=1, report=True)
    verdicts = run.rows("select class_name, verdict, source_groups from class_verdicts")
    assert verdicts == [{"class_name": name, "verdict": "appearance", "source_groups": 6} for name in sorted(COLOURS)]
    assert "3 rest on a shortcut" in run._repr_html_()
    assert (tmp_path / "run/report.html").is_file()

    command = [sys.executable, "-m", "wherewhen_audit"]
    done = subprocess.run(
        [*command, "report", "run", "--out", "later.html"], capture_output=True, text=True, check=True
    )
    page = (tmp_path / "later.html").read_text()
    assert page.count('<img class="original"') == 9
    # The colour fills the frame, so a random mask does as well as the optimised one.
    assert "3 of 3 masks of where the model looks are left out" in page
    assert "missing" not in done.stderr
    assert "<camera" not in page
    [row] = run.rows("from explanation_targets where label = 'green'")
    subprocess.run([*command, "show", "run", row["clip_id"], "--out", "clip.png"], check=True, capture_output=True)
    pixels = np.asarray(Image.open("clip.png").convert("RGB"), int)
    assert (pixels[..., 1] > pixels[..., [0, 2]].max(-1) + 60).mean() > 0.05


def test_no_pass_is_made_for_the_labels_and_a_resume_reads_only_what_is_left(audit):
    class Interrupted(ColourClips):
        stops = True

        def __getitem__(self, index):
            if self.stops and len(self.reads) == 150:
                raise KeyboardInterrupt
            return super().__getitem__(index)

    clips = Interrupted(300)
    with pytest.raises(KeyboardInterrupt):
        audit(ColourNet(), clips)
    [partial] = wa.open_run("run").rows("from coverage")
    assert 100 < partial["screened"] == partial["labelled"] < 150
    clips.stops = False
    run = audit(ColourNet(), clips)
    assert run.rows("select screened, labelled from coverage") == [{"screened": 300, "labelled": 300}]
    assert sum(reads > 1 for reads in Counter(clips.reads).values()) < 100  # the batch in flight, checks and pictures


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda video, label, _: (video.flip(-1), label), r"dataset\[\d+\] gives other frames"),
        (lambda video, label, _: (video[[1, 2, 0]], label), "gives other frames"),
        (lambda video, label, _: (video[:, [1, 0, 2, 3]], label), "gives other frames"),
        (lambda video, label, _: (video, 2 - label), r"the label of dataset\[\d+\] was"),
    ],
)
def test_another_dataset_does_not_resume_a_run(audit, wrap, message):
    audit(ColourNet(), ColourClips(9))
    with pytest.raises(wa.AuditError, match=message):
        audit(ColourNet(), ColourClips(9, wrap=wrap))


def test_random_transforms_are_noticed_and_seeded(audit):
    clips = ColourClips(9, wrap=lambda video, label, _: (video * (0.5 + torch.rand(1) / 2), label))
    audit(ColourNet(), clips, limit=4)
    resumed, fresh = audit(ColourNet(), clips), audit(ColourNet(), clips, out="fresh")
    assert "draws random numbers" in notes(resumed)
    torch.testing.assert_close(stored_logits(resumed), stored_logits(fresh))
    assert "random" not in notes(audit(ColourNet(), ColourClips(9), out="plain"))


@pytest.mark.slow
def test_a_subject_is_a_group_and_an_index_is_none(audit):
    indexed = ColourClips(6, wrap=lambda video, label, index: (video, label, index))
    clips = torch.utils.data.ConcatDataset([indexed, torch.utils.data.Subset(indexed, [5, 1, 3])])
    run = audit(ColourNet(), clips, class_names=COLOURS)
    assert (run.sql("from clips").source_group.nunique(), "no source groups" in notes(run)) == (9, True)
    for subjects, expected in ((3, 3), (1, 6)):
        items = [{"video": indexed.clip(n), "label": n % 3, "subject": n % subjects} for n in range(6)]
        run = audit(ColourNet(), items, class_names=COLOURS, out=f"of-{subjects}", skip_cues=True)
        assert run.sql("from clips").source_group.nunique() == expected
    grouped = ColourClips(9, wrap=lambda video, label, index: (video, label, index // 3))
    assert audit(ColourNet(), grouped, class_names=COLOURS, out="grouped").sql("from clips").source_group.nunique() == 3


@pytest.mark.parametrize(
    "wrap",
    [
        lambda video, label, _: (video.numpy(), np.int64(label)),
        lambda video, label, _: (video.double(), torch.tensor(float(label))),
        lambda video, label, _: (video, COLOURS[label].upper()),
        lambda video, label, _: (video, torch.eye(3)[label]),
        lambda video, label, _: {"video": video, "label": label, "name": "x"},
    ],
)
def test_labels_of_every_type(audit, wrap):
    run = audit(ColourNet(), ColourClips(6, wrap=wrap), class_names=COLOURS)
    assert (accuracy(run), run.rows("from coverage")[0]["labelled"]) == (1, 6)


def test_a_datasets_own_class_order_meets_the_models_by_name(audit):
    clips = ColourClips(6, wrap=lambda video, label, _: (video, 2 - label))
    clips.classes = COLOURS[::-1]
    assert accuracy(audit(ColourNet(), torch.utils.data.Subset(clips, range(5)), class_names=COLOURS)) == 1


def test_verbs_and_nouns_are_labelled_by_head(audit):
    clips = ColourClips(6, wrap=lambda video, label, _: (video, {"verb": label, "noun": 2 - label}))
    run = audit(ColourNet(lambda score, video: (score(video), score(video).flip(1))), clips)
    assert run.rows("select head, accuracy from head_accuracy") == [
        {"head": h, "accuracy": 1} for h in ("noun", "verb")
    ]


@pytest.mark.parametrize(
    ("wrap", "options", "message"),
    [
        (lambda video, label, _: (video.transpose(0, 1), label), {}, 'Give layout="TCHW"'),
        (lambda video, label, _: ((video - 0.45) / 0.225, label), {}, "Give the mean= and std="),
        (lambda video, label, _: (video * 255, label), {}, "Divide by 255"),
        (lambda video, label, _: (video, COLOURS[label]), {}, "Give class_names"),
        (lambda video, label, _: (video, label + 1), {}, "Count them from 0"),
        (None, {"num_frames": 8}, "the Dataset's items have 4"),
        (None, {"fit": "squash"}, "for video files"),
        (None, {"class_name": COLOURS}, "Did you mean 'class_names'"),
        (None, {"std": 0}, "greater than 0"),
    ],
)
def test_a_dataset_that_cannot_be_meant_so_is_refused(audit, wrap, options, message):
    with pytest.raises(wa.AuditError, match=message):
        audit(ColourNet(), ColourClips(9, wrap=wrap), **options)


def test_one_bad_item_fails_alone(audit):
    def wrap(video, label, index):
        return {3: (video[:, :2], label), 4: (video * torch.nan, label), 5: (video, "purple")}.get(
            index, (video, label + 0 // (index - 6) if index != 7 else -1)
        )

    run = audit(ColourNet(), ColourClips(wrap=wrap), class_names=COLOURS)
    errors = {row["clip_id"]: row["error"] for row in run.rows("from clips where status = 'failed'")}
    assert list(errors) == ["3", "4", "5", "6"]
    assert run.rows("from coverage")[0]["labelled"] == 31
    assert "dataset[5]: its label 'purple'" in errors["5"]
    with pytest.raises(wa.AuditError, match="it lacks 4 of 36 clips"):
        run.require_whole(0.1)


def test_a_folder_a_manifest_and_a_dataframe_give_the_same_scores(audit, tmp_path):
    paths = sorted(colour_dataset(tmp_path / "clips", 2).rglob("*.mp4"))
    frame = pd.DataFrame(
        {"path": [path.relative_to(tmp_path) for path in paths], "label": [p.parent.name for p in paths]}
    )
    frame.to_csv("clips.csv", index=False)
    options = {"class_names": COLOURS, "num_frames": 4, "input_size": (16, 24), "fit": "squash"}
    runs = [audit(ColourNet(), data, out=f"run{n}", **options) for n, data in enumerate(["clips", "clips.csv", frame])]
    for run in runs:
        assert accuracy(run) == 1
        torch.testing.assert_close(stored_logits(run), stored_logits(runs[0]))


@pytest.mark.slow
def test_compare_takes_runs_or_their_folders(audit):
    first = audit(ColourNet(), ColourClips(), class_names=COLOURS)
    audit(ColourNet(lambda score, video: score(video)[:, [1, 0, 2]]), ColourClips(), class_names=COLOURS, out="second")
    changes = wa.compare(first, "second").set_index("class_name")
    assert changes.accuracy_change.to_dict() == {"red": -1, "green": -1, "blue": 0}


NOTEBOOK = """
import torch
import wherewhen_audit as wa
from helper import GAIN

class Clips(torch.utils.data.Dataset):
    def __len__(self):
        return 12
    def __getitem__(self, index):
        return torch.rand(3, 4, 16, 16) / 2 + torch.eye(3)[index % 3].view(3, 1, 1, 1) / 2, index % 3

class Net(torch.nn.Module):
    def forward(self, video):
        return GAIN * video.mean((2, 3, 4))

here, on_ray = (wa.audit(Net(), Clips(), out=f"run{n}", masks_per_class=1, workers=n) for n in (0, 1))
assert here.rows("from predictions") == on_ray.rows("from predictions")
assert on_ray.rows("select screened, explained from coverage") == [{"screened": 12, "explained": 3}]
on_ray
"""


@pytest.mark.slow
def test_classes_from_a_real_notebook_work_on_both_runners(tmp_path):
    import nbclient
    import nbformat

    (tmp_path / "helper.py").write_text("GAIN = 10")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(NOTEBOOK)])
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": str(tmp_path)}}).execute()
    shown = [output["data"]["text/html"] for output in notebook.cells[0].outputs if "data" in output]
    assert sum('<progress value="12" max="12"></progress> Screening' in html for html in shown) == 2
    assert "<table>" in shown[-1]


def with_classes(classes, count=6, **options):
    clips = ColourClips(count, **options)
    clips.classes = classes
    return clips


def test_concatenated_datasets_keep_their_class_order(audit):
    part = with_classes(COLOURS[::-1], wrap=lambda video, label, _: (video, 2 - label))
    assert accuracy(audit(ColourNet(), part + part, class_names=COLOURS)) == 1
    hot = with_classes(["green", "blue", "red"], wrap=lambda video, label, _: (video, torch.eye(3)[label - 1]))
    mixed = torch.utils.data.Subset(part + with_classes(COLOURS) + hot, range(1, 18))
    assert accuracy(audit(ColourNet(), mixed, class_names=COLOURS, out="mixed")) == 1


def test_a_datasets_classes_tell_which_output_and_axis_they_are_for(audit):
    model = ColourNet(lambda score, v: {"z": v.mean((1, 2, 3)), "out": torch.stack([score(v)] * 4, 2)})
    assert accuracy(audit(model, with_classes(COLOURS))) == 1


def wide_and_narrow(score, video):
    return {"z": video.mean((1, 2, 3)), "out": score(video)}


@pytest.mark.parametrize(
    ("around", "clips", "names", "message"),
    [
        (None, with_classes(["Blue", "NonRed", "Green"]), COLOURS, "'NonRed'"),
        (None, with_classes(["a", "b", "c", "d"]), None, "has 4 classes, and the model has 3"),
        (wide_and_narrow, ColourClips(6), None, "with heads="),
        (
            lambda s, v: {"verb": s(v), "noun": s(v)},
            ColourClips(6, wrap=lambda v, n, _: (v, n, n)),
            None,
            "dict by head",
        ),
        (None, ColourClips(6, wrap=lambda v, n, _: {"video": v, "class": n}), None, "keys video, class"),
        (None, ColourClips(6, wrap=lambda v, n, _: (v, [1, 0, 1, 0])), None, "a vector of 4, and the model has 3"),
        (None, ColourClips(30, wrap=lambda v, n, i: (v, 3 if i == 7 else 1 + n % 2)), None, "none is 0"),
    ],
)
def test_labels_are_never_matched_by_a_guess(audit, around, clips, names, message):
    with pytest.raises(wa.AuditError, match=message):
        audit(ColourNet(around), clips, class_names=names)


def test_a_layers_width_is_not_taken_for_the_frames_size(audit):
    model = ColourNet()
    model.input_size = 2048
    assert accuracy(audit(model, ColourClips(3, wrap=lambda v, n, _: (v.numpy()[..., ::-1], n)))) == 1


def test_reading_items_leaves_a_trainers_thread_its_folder_and_its_random_numbers(monkeypatch):
    class Slow(list):
        def __getitem__(self, index):
            time.sleep(0.005)
            return super().__getitem__(index)

    def train():
        while not done.wait(0.001):
            drawn.append(random.random())

    monkeypatch.setattr(os, "chdir", None)
    random.seed(7)
    done, drawn, expected = threading.Event(), [], random.Random(7)
    items = TorchItems(Slow([(torch.zeros(3, 2, 4, 4), 0)] * 20), "CTHW", None, None, False)
    with ThreadPoolExecutor(1) as trainer:
        trainer.submit(train)
        try:
            assert not any(items.raw(index).drew_random_numbers for index in range(20))
        finally:
            done.set()
    assert drawn == [expected.random() for _ in drawn] != []


def test_an_item_that_seeds_itself_is_known_to_draw():
    """Or each would be read twice, with a wait between."""

    class Seeded(list):
        def __getitem__(self, index):
            random.seed(index)
            return torch.full((3, 2, 4, 4), random.random()), 0

    assert TorchItems(Seeded(), "CTHW", None, None, False).raw(0).drew_random_numbers


def test_an_item_is_seeded_although_no_earlier_one_drew_random_numbers():
    class Cropped(list):
        def __getitem__(self, index):
            return torch.full((3, 2, 4, 4), random.random() if index else 0.0), 0

    items = TorchItems(Cropped(), "CTHW", None, None, False)
    assert [float(items.raw(index).pathways[0].max()) for index in (0, 1)] == pytest.approx(
        [0, random.Random(1).random()]
    )
