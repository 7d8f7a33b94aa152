"""The user's own masks, in a manifest, in a Dataset's items, and from VISOR."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

from testbed.videos import numbered_frame, write_numbered_video, write_video
from tests.epic_tree import write_epic_tree
from tests.segments.filmed import filmed
from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.given_masks import masks_in_files
from wherewhen_audit.datasets.item_masks import mask_columns, masks_in
from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.errors import AuditError, ClipError
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.inputs.segmenting import segmented
from wherewhen_audit.schemas.model_card import Sampling
from wherewhen_audit.schemas.segments import ObjectOnly, Segments

SAMPLING = Sampling(4, 48, 48)


def given(folder, mask, is_whole=True, **span):
    """The masks and the frames of a numbered video, whose white cells are its actor."""
    clip = Clip("a", str(write_numbered_video(folder / "a.mp4", 30)), "a", metadata={"mask": mask}, **span)
    masks = masks_in_files(ClipSet("", None, str(folder), [clip], {}, ""), SAMPLING, None, is_whole=is_whole)
    return masks.of(clip, {}), decode_clip(clip, SAMPLING).frames


def write_masks(path, numbers, value=255):
    masks = [(numbered_frame(number)[..., 0] > 127) * np.uint8(value) for number in numbers]
    if path.suffix:
        write_video(path, [np.dstack([mask] * 3) for mask in masks])
        return
    path.mkdir()
    for number, mask in enumerate(masks):
        Image.fromarray(mask).save(path / f"{number}.png")


@pytest.mark.parametrize(("name", "value"), [("masks.mp4", 255), ("masks", 255), ("masks", 1)])
@pytest.mark.parametrize(("numbers", "is_segment"), [(range(30), False), (range(30), True), (range(10, 22), True)])
def test_each_frame_gets_its_own_mask(tmp_path, name, value, numbers, is_segment):
    write_masks(tmp_path / name, numbers, value)
    segments, frames = given(tmp_path, name, **{"start_seconds": 1.0, "stop_seconds": 2.2} if is_segment else {})
    assert ((segments.actor == (frames[..., 0] > 127)).mean() > 0.995, segments.object.any()) == (True, False)


def test_masks_that_do_not_fit_are_refused_by_name(tmp_path):
    write_masks(tmp_path / "few", range(12))
    with pytest.raises(ClipError, match=r"few has 12 frames, but .*a\.mp4 has 30"):
        given(tmp_path, "few", is_whole=False)
    assert given(tmp_path, "few")[0] is None  # where none fits, the column is about something else


@pytest.mark.parametrize(
    "form", [lambda mask: mask.astype(np.uint16), lambda mask: np.dstack([mask | True] * 3 + [mask]) * np.uint8(255)]
)
def test_labels_of_16_bits_and_mattes_are_masks_too(tmp_path, form):
    (tmp_path / "masks").mkdir()
    for number in range(30):
        Image.fromarray(form(numbered_frame(number)[..., 0] > 127)).save(tmp_path / f"masks/{number}.png")
    segments, frames = given(tmp_path, "masks")
    assert (segments.actor == (frames[..., 0] > 127)).mean() > 0.995


def test_an_objects_mask_alone_does_not_make_the_actor_part_of_the_scene():
    frames, _, held = filmed(1)  # whose camera travels too far for motion to find the actor
    row = segmented(Shot("", "", as_video(frames)), ObjectOnly(held & False, held), None)
    assert row["parts"] == ["object"]


def test_a_column_about_face_masks_holds_no_masks(tmp_path):
    assert given(tmp_path, "yes")[0] is None


@pytest.mark.parametrize("form", [lambda m: m, lambda m: 255 * m.byte().numpy(), lambda m: m[None].float()])
def test_an_items_mask_may_be_of_any_usual_type(form):
    mask = torch.rand(4, 6, 8, generator=torch.Generator().manual_seed(0)) > 0.5
    stored = mask_columns(masks_in({"mask": form(mask)}), (4, 6, 8), 0)["item_masks"]
    np.testing.assert_array_equal(Segments.from_bytes(stored, (4, 6, 8)).actor, mask)


def test_a_padding_mask_is_ignored_and_one_of_another_size_is_named():
    assert masks_in({"mask": torch.ones(4)}) == {}
    fault = mask_columns(masks_in({"mask": torch.ones(4, 3, 3)}), (4, 6, 8), 7)["item_masks_fault"]
    assert "dataset[7] has a mask of shape (4, 3, 3)" in fault


def test_visor_gives_the_hands_and_what_they_touch_at_each_frames_time(tmp_path):
    def entity(name, left, top):
        return {"name": name, "segments": [[[left, top], [left + 80, top], [left + 80, top + 80], [left, top + 80]]]}

    write_epic_tree(tmp_path / "epic", videos=["P01_11"])
    dataset = read_dataset("epic", str(tmp_path / "epic"))
    with pytest.raises(AuditError, match="no file such as P01_01_interpolations"):
        masks_in_files(dataset, SAMPLING, str(tmp_path))
    frames = [
        {
            "image": {"name": f"P01_11_frame_{number:010}.jpg"},
            "annotations": [
                entity("left hand", 300, 4 * number),
                entity("cup", 380, 4 * number),
                entity("pan", 560, 0),
            ],
        }
        for number in range(1, 90)
    ]
    (tmp_path / "val").mkdir()
    (tmp_path / "val/P01_11_interpolations.json").write_text(json.dumps({"video_annotations": frames}))
    masks = masks_in_files(dataset, SAMPLING, str(tmp_path))
    found = masks.of(dataset.clips[1], {"frame_times": [0.15, 0.4, 0.65, 0.9]})
    assert [mask.any(1).argmax() for mask in found.actor] == [4, 10, 16, 22]  # at 60 a second, and a tenth of the size
    assert found.object.sum((1, 2)) == pytest.approx([64] * 4, abs=9)
    assert masks.of(dataset.clips[1], {"frame_times": [1, 2, 3, 4]}) is None
