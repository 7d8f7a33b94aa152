"""The Datasets of the field's libraries themselves, on encoded video."""

from pathlib import Path

import datasets
import numpy as np
import pytest
import torch
from transformers import VideoMAEConfig, VideoMAEForVideoClassification, VideoMAEImageProcessor

import wherewhen_audit as wa
from testbed.tensor_clips import COLOURS, ColourClips, ColourNet
from testbed.videos import write_video
from tests.python.helpers import accuracy

pytestmark = pytest.mark.slow
QUICK = {"class_names": COLOURS, "skip_cues": True}
SORTED = sorted(COLOURS)


@pytest.fixture
def files(audit):
    """Two recordings of each colour, in two cuts each, named as UCF101 names them."""
    paths = []
    for index in range(12):
        name, video = COLOURS[index % 3], ColourClips(shape=(8, 32, 32)).clip(index)
        paths.append(Path("clips", name, f"v_{name}_g0{index // 6}_c0{index // 3 % 2}.avi"))
        write_video(paths[-1], list((255 * video).byte().permute(1, 2, 3, 0).numpy()))
    return paths


def seen(run):
    return (
        run.rows("select count(*) as n from predictions")[0]["n"],
        accuracy(run),
        run.sql("from clips").source_group.nunique(),
    )


def channels_second(score, video):
    return score(video.transpose(1, 2))


def test_torchvisions_ucf101(audit, files):
    pytest.importorskip("torchcodec.decoders", exc_type=(ImportError, RuntimeError, OSError))
    from torchvision.datasets import UCF101

    Path("testlist01.txt").write_text("".join(f"{path.relative_to('clips')}\n" for path in files))
    clips = UCF101("clips", ".", frames_per_clip=4, step_between_clips=4, train=False, output_format="TCHW")
    assert clips.classes == SORTED
    assert seen(audit(ColourNet(channels_second), clips, layout="TCHW", **QUICK)) == (24, 1, 6)


def test_pytorchvideos_labelled_videos(audit, files):
    from pytorchvideo.data import LabeledVideoDataset, make_clip_sampler

    def prepared(item):
        return item | {"video": item["video"][:, :4] / 255}

    paths = [(str(path), {"label": COLOURS.index(path.parent.name)}) for path in files]
    clips = LabeledVideoDataset(paths, make_clip_sampler("uniform", 0.4), transform=prepared, decode_audio=False)
    count, right, groups = seen(audit(ColourNet(), clips, **QUICK))
    assert (count >= 12, right, groups) == (True, 1, 6)
    assert seen(audit(ColourNet(), clips, **QUICK))[0] == count


@pytest.mark.parametrize("views", [1, 3])
def test_mmaction2s_pipeline(audit, files, views):
    pytest.importorskip("mmaction.datasets")
    from mmaction.datasets import VideoDataset
    from mmengine import DefaultScope

    DefaultScope.get_instance("tests", scope_name="mmaction")
    Path("list.txt").write_text("".join(f"{path} {COLOURS.index(path.parent.name)}\n" for path in files))
    steps = [
        {"type": "OpenCVInit"},
        {"type": "SampleFrames", "clip_len": 4, "num_clips": views, "test_mode": True},
        {"type": "OpenCVDecode"},
        {"type": "FormatShape", "input_format": "NCTHW"},
        {"type": "PackActionInputs"},
    ]
    clips = VideoDataset("list.txt", steps, test_mode=True)
    assert clips[0]["inputs"].shape == (views, 3, 4, 32, 32)
    assert seen(audit(ColourNet(), clips, **QUICK))[:2] == (12, 1)


def hub_rows():
    rows = {"video": [ColourClips().clip(index).numpy() for index in range(9)], "label": [2 - n % 3 for n in range(9)]}
    features = {"video": datasets.Array4D((3, 4, 16, 16), "float32"), "label": datasets.ClassLabel(names=SORTED)}
    return datasets.Dataset.from_dict(rows, datasets.Features(features))


@pytest.mark.parametrize(
    "formed",
    [
        lambda rows: rows,
        lambda rows: rows.with_format("torch"),
        lambda rows: rows.to_iterable_dataset().shuffle(seed=0),
        lambda rows: torch.utils.data.Subset(rows.with_format("numpy"), range(9)),
        lambda rows: rows.with_transform(
            lambda some: {"pixel_values": torch.tensor(some["video"]), "labels": some["label"]}
        ),
    ],
)
def test_a_hugging_face_dataset_meets_the_model_by_its_class_label(audit, formed):
    assert seen(audit(ColourNet(), formed(hub_rows()), **QUICK))[:2] == (9, 1)


def test_a_hugging_face_dataset_of_video_files_is_decoded_as_files_are(audit, files):
    rows = datasets.Dataset.from_dict({"video": list(map(str, files)), "label": [path.parent.name for path in files]})
    rows = rows.class_encode_column("label").cast_column("video", datasets.Video()).select(range(11, 2, -1))
    run = audit(ColourNet(), rows, num_frames=4, input_size=32, **QUICK)
    assert (seen(run)[:2], run.record.dataset.name) == ((9, 1), "manifest")
    renamed = rows.rename_column("label", "colour").add_column("label", ["red"] * 9).add_column("who", [*"aaabbbccc"])
    options = {"num_frames": 4, "input_size": 32, "item_keys": {"label": "colour", "group": "who"}, "out": "renamed"}
    splits = datasets.DatasetDict(train=renamed.select([0]), test=renamed.select(range(1, 9)))
    assert seen(audit(ColourNet(), splits, **options, **QUICK)) == (8, 1, 3)
    with pytest.raises(wa.AuditError, match=r"Give one split"):
        audit(ColourNet(), datasets.DatasetDict(test=hub_rows()))


@pytest.mark.parametrize("return_tensors", ["pt", None])
def test_a_live_transformer_meets_its_processors_output_by_id2label(audit, return_tensors):
    processor = VideoMAEImageProcessor(do_resize=False, do_center_crop=False, image_mean=0.5, image_std=0.25)

    def processed(video, label, index):
        frames = list(np.uint8(255 * video.permute(1, 2, 3, 0).numpy()))
        return {**processor(frames, return_tensors=return_tensors), "labels": 2 - label}

    torch.manual_seed(0)
    sizes = {"image_size": 16, "num_frames": 4, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = VideoMAEForVideoClassification(
        VideoMAEConfig(id2label=dict(enumerate(COLOURS)), intermediate_size=16, **sizes)
    )
    clips, optimiser = ColourClips(9, wrap=processed), torch.optim.Adam(model.parameters(), 0.01)
    videos = torch.stack([4 * clips.clip(index).transpose(0, 1) - 2 for index in range(9)])
    for _ in range(40):
        optimiser.zero_grad()
        model(videos, labels=torch.arange(9) % 3).loss.backward()
        optimiser.step()
    clips.classes = SORTED
    run = audit(model, clips, layout="TCHW", mean=0.5, std=0.25, skip_cues=True)
    assert (accuracy(run), run.record.model.class_names) == (1, {"action": COLOURS})
