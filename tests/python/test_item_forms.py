"""Items in the forms that the field's libraries give. test_libraries.py has the libraries themselves."""

import itertools
import random
from collections import namedtuple

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils._pytree import tree_leaves, tree_structure

import wherewhen_audit as wa
from testbed.tensor_clips import COLOURS, ColourClips, ColourNet
from tests.python.helpers import accuracy, notes, stored_logits
from wherewhen_audit.datasets.item_videos import ItemVideos
from wherewhen_audit.pipeline.inputs.python_call import read_call
from wherewhen_audit.pipeline.inputs.torch_inputs import TorchInputs

LOGITS = ColourNet()(torch.stack([ColourClips().clip(index) for index in range(6)])).detach()
Sample = namedtuple("Sample", ["name", "answer", "clip"])
FORMS = {
    "stereo": (lambda v, n, i: (v, torch.randn(2, 100 + i), n), {}),
    "no sound": (lambda v, n, i: (v, torch.zeros(1, 0), n), {}),
    "no sound in one axis": (lambda v, n, i: (v, torch.zeros(0), n), {}),
    "sound in some": (lambda v, n, i: (v, torch.randn(800 * (i == 4)), n), {}),
    "silence": (lambda v, n, i: (v, np.zeros(16000, np.int16), n), {}),
    "sound last": (lambda v, n, i: (v, n, torch.randn(1, 80)), {}),
    "VideoMAE, training": (lambda v, n, i: (v, n, 7 * i, {}), {}),
    "PySlowFast": (lambda v, n, i: ([v], n, i, np.array([[0.0, 1.0]]), {}), {}),
    "metadata": (lambda v, n, i: (v, n, {"fps": 30}), {}),
    "one view": (lambda v, n, i: (v[None], torch.tensor([n])), {}),
    "three views": (lambda v, n, i: (torch.stack([0 * v, v, 0 * v]), n), {}),
    "a chosen view": (lambda v, n, i: (torch.stack([0 * v, 0 * v, v]), n), {"item_keys": {"view": 2}}),
    "a processor's output": (lambda v, n, i: ({"pixel_values": v[None]}, n), {}),
    "nested lists": (lambda v, n, i: {"pixel_values": v.tolist(), "labels": n}, {}),
    "lists of arrays": (lambda v, n, i: {"pixel_values": [list(v.numpy())], "labels": n}, {}),
    "mmaction2 0.x": (lambda v, n, i: {"imgs": v[None], "label": torch.tensor([n])}, {}),
    "other keys": (lambda v, n, i: {"x": v, "y": n, "z": 0}, {"item_keys": {"video": "x", "label": "y"}}),
    "another order": (lambda v, n, i: (i, n, v), {"item_keys": {"video": 2, "label": 1}}),
    "a place for the group": (lambda v, n, i: (v, None, n), {"item_keys": {"group": -2}}),
    "usual fields": (lambda v, n, i: namedtuple("Usual", "video frames_read label")(v, 4, n), {}),
    "named fields": (lambda v, n, i: Sample("a", n, v), {"item_keys": {"video": "clip", "label": "answer"}}),
}


def groups(run):
    return run.sql("from clips").source_group.nunique()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_item_gives_the_same_scores_and_no_false_group(audit, form):
    wrap, options = FORMS[form]
    run = audit(ColourNet(), ColourClips(6, wrap=wrap), class_names=COLOURS, skip_cues=True, **options)
    torch.testing.assert_close(stored_logits(run), LOGITS)
    assert (accuracy(run), run.record.model.multi_label_heads, groups(run)) == (1, (), 6)
    assert ("no source groups" in notes(run), "has 3 views" in notes(run)) == (
        True,
        "three" in form or "chosen" in form,
    )


@pytest.mark.parametrize("form", [name for name in FORMS if "three" not in name and "chosen" not in name])
def test_an_edited_video_goes_back_into_every_form(form):
    wrap, options = FORMS[form]
    clips = ColourClips(6, wrap=wrap)
    inputs = TorchInputs(clips, read_call(None, clips, options)[0])
    videos, item = ItemVideos(inputs.items, inputs.pathways()), clips[1]
    edited = videos.put_into(item, 1, clips.clip(2))
    torch.testing.assert_close(videos.taken_from(edited, 1), clips.clip(2))
    torch.testing.assert_close(videos.taken_from(item, 1), clips.clip(1))
    assert (tree_structure(edited), inputs.items.parsed(1, edited).label) == (
        tree_structure(item),
        inputs.items.raw(1).label,
    )
    assert [(type(one), np.shape(one)) for one in tree_leaves(edited)] == [
        (type(one), np.shape(one)) for one in tree_leaves(item)
    ]


def test_a_label_that_looks_like_silence_stays_a_label(audit):
    def wrap(video, label, index):
        return video, torch.tensor([label, (label + 1) % 3] if index == 3 else []), f"camera {index // 2}"

    run = audit(ColourNet(), ColourClips(6, wrap=wrap), class_names=COLOURS, multi_label=True, skip_cues=True)
    assert (list(run.sql("from predictions").label), groups(run)) == (["", "", "", "red|green", "", ""], 3)


@pytest.mark.parametrize(
    ("wrap", "expected"),
    [
        (lambda v, n, i: (v, n, f"video{i // 3}", i % 3, 0), 2),
        (lambda v, n, i: (v, n, f"v_Red_g0{i // 2}_c0{i}", 0, 0), 3),
        (lambda v, n, i: (v, n, i, {"subject": i // 2}), 3),
        (lambda v, n, i: (v, torch.zeros(1, 0), n, f"camera {i // 3}"), 2),
        (lambda v, n, i: {"video": v, "label": n, "video_index": i // 2, "video_name": "0.mp4"}, 3),
    ],
)
def test_clips_of_one_video_or_subject_are_one_group(audit, wrap, expected):
    assert groups(audit(ColourNet(), ColourClips(6, wrap=wrap), class_names=COLOURS, skip_cues=True)) == expected


def test_naming_one_part_leaves_the_others_in_place(audit):
    clips = ColourClips(6, wrap=lambda v, n, i: (v, n, f"camera {i // 3}"))
    assert groups(audit(ColourNet(), clips, item_keys={"label": 1}, skip_cues=True)) == 2


def test_a_silhouette_is_not_taken_for_bytes(audit):
    run = audit(ColourNet(), ColourClips(6, wrap=lambda v, n, i: ((v > 0.45).byte(), n)), skip_cues=True)
    assert stored_logits(run)[0].tolist() == [11, -9, -9]


def test_a_subset_that_numbers_its_labels_anew_is_read_by_its_own_names(audit):
    class Renumbered(torch.utils.data.Subset):
        classes, __getitems__ = COLOURS[::-1], None

        def __getitem__(self, index):
            return self.dataset[index][0], 2 - self.dataset[index][1]

    clips = ColourClips(6)
    clips.classes = COLOURS
    assert accuracy(audit(ColourNet(), Renumbered(clips, range(6)), class_names=COLOURS, skip_cues=True)) == 1


def test_a_broken_video_that_is_replaced_by_a_random_one_does_not_ignore_the_index():
    for broken in range(6):
        clips = ColourClips(6, wrap=lambda v, n, i, at=broken: ColourClips()[random.randrange(6) if i == at else i])
        inputs = TorchInputs(clips, read_call(None, clips, {})[0])
        inputs.require_repeatable()
        assert inputs.items.is_random == (broken in inputs.sample)


def test_a_list_of_one_pathway_goes_to_a_model_that_takes_a_list(audit):
    def of_a_list(score, pathways):
        assert isinstance(pathways, list)
        return score(pathways[0])

    run = audit(ColourNet(of_a_list), ColourClips(6, wrap=FORMS["PySlowFast"][0]), skip_cues=True)
    torch.testing.assert_close(stored_logits(run), LOGITS)


def as_bytes(video):
    return (255 * video).round().byte()


@pytest.mark.parametrize(
    ("wrap", "options", "around"),
    [
        (lambda v, n, i: (as_bytes(v), n), {}, None),
        (lambda v, n, i: (as_bytes(v).long(), n), {"std": 1 / 255}, lambda score, v: score(v / 255)),
        (lambda v, n, i: (as_bytes(v), n), {"mean": 0.5, "std": 0.25}, lambda score, v: score(v / 4 + 0.5)),
        (
            lambda v, n, i: (list(map(Image.fromarray, as_bytes(v).permute(1, 2, 3, 0).numpy())), n),
            {"layout": "THWC"},
            lambda score, v: score(v.permute(0, 4, 1, 2, 3)),
        ),
    ],
)
def test_bytes_are_pixels_and_mean_and_std_say_what_the_model_takes(audit, wrap, options, around):
    run = audit(ColourNet(around), ColourClips(6, wrap=wrap), skip_cues=True, **options)
    torch.testing.assert_close(stored_logits(run), LOGITS, atol=0.01, rtol=0)


def test_a_model_that_takes_bytes_otherwise_than_assumed_stops_the_run(audit):
    model = ColourNet(lambda score, v: score(v / 255) + torch.tensor([3.0, 0, 0], device=v.device))
    with pytest.raises(wa.AuditError, match=r"With --mean 0,0,0 --std 0\.0039"):
        audit(model, ColourClips(wrap=lambda v, n, i: (as_bytes(v), n)), class_names=COLOURS)


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda v, n, i: (i, v, n), r"gives \(int, Tensor\(3, 4, 16, 16\), int\).*item_keys={'video': 1, 'label': 2}"),
        (lambda v, n, i: {"x": v, "label": n}, "item_keys={'video': 'x'}"),
        (lambda v, n, i: {"video": v, "y": n}, "keys video, y.*item_keys={'label': 'y'}"),
        (lambda v, n, i: (v, torch.rand(9), n), "a vector of 9.*item_keys={'label': 2}"),
        (lambda v, n, i: (v, torch.rand(4, 16)), "Say where its label is"),
        (lambda v, n, i: ("clip.mp4", n), "as a tensor of frames, and not as a str"),
        (lambda v, n, i: (v[:, : 2 + i % 3], n), "Give every item the same shape"),
    ],
)
def test_an_item_in_doubt_is_described_with_the_line_that_settles_it(audit, wrap, message):
    with pytest.raises(wa.AuditError, match=message):
        audit(ColourNet(), ColourClips(9, wrap=wrap), class_names=COLOURS)


@pytest.mark.parametrize("odd", [lambda v, n: (v[:, :3], n), lambda v, n: (v[..., :0], n), lambda v, n: None])
def test_an_odd_item_fails_alone_wherever_it_is(odd):
    for place in range(6):
        clips = ColourClips(6, wrap=lambda v, n, i, place=place: odd(v, n) if i == place else (v, torch.zeros(1, 0), n))
        inputs = TorchInputs(clips, read_call(None, clips, {})[0])
        read = inputs.items.read(inputs.clip_set().clips)
        assert [isinstance(one, wa.AuditError) for one in read] == [index == place for index in range(6)]


@pytest.mark.parametrize("kind", ["in turn", "at random", "the same", "of one class"])
def test_a_dataset_that_ignores_its_index_is_refused(audit, kind):
    turns = itertools.count()
    index = {
        "in turn": lambda: next(turns) // 2,
        "at random": lambda: random.randrange(36),
        "the same": lambda: 0,
        "of one class": lambda: 3 * next(turns),
    }[kind]
    with pytest.raises(wa.AuditError, match=r"ignores? its index"):
        audit(ColourNet(), ColourClips(wrap=lambda *_: ColourClips()[index()]))


def test_label_numbers_that_a_transform_has_already_mapped_stop_the_run(audit):
    clips = ColourClips()
    clips.classes = sorted(COLOURS)
    with pytest.raises(wa.AuditError, match="numbers taken for the model's outputs, it gets 36 of 36"):
        audit(ColourNet(), clips, class_names=COLOURS)
