"""The augmentation, weights and the challenge set, from a run that has proven a logo."""

import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from typer.testing import CliRunner

import wherewhen_audit as wa
from testbed import drawn_cues
from tests.python.cued_clips import CUES, NAMES, Reader, dataset, footage, with_logo
from tests.test_readme import examples
from wherewhen_audit import api
from wherewhen_audit.cli.main import app
from wherewhen_audit.cues import registry
from wherewhen_audit.cues.augmentation import Augmentation
from wherewhen_audit.cues.kinds.overlay import Overlay
from wherewhen_audit.cues.kinds.region import Region
from wherewhen_audit.cues.motion_parts import parted_by_motion
from wherewhen_audit.cues.shot import Parts, Shot
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.datasets.video.encode import lossless_mp4
from wherewhen_audit.method.pixels import box_region
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.inputs import python_call
from wherewhen_audit.schemas.model_card import Sampling

CLIPS = dataset(with_logo)
read_logo = CUES["overlay"][1]
DRAWN = {
    name: CUES[kind][0]
    for name, kind in {
        "overlay": "overlay",
        "colour": "colour",
        "sharpness": "quality",
        "shake": "camera",
        "repeats": "timing",
    }.items()
}
FROM_PIXELS = {one.kind.name: one for one in registry.KINDS.values() if one.kind.origin == "pixels"}
DRAWN |= {name: getattr(drawn_cues, name)(np.random.default_rng(1), 48).draw for name in ("noise", "pan", "cut")}


def audited(read, out, clips=CLIPS, **options):
    options = {"class_names": NAMES, "output": "logits", "masks_per_class": 0, "out": out} | options
    return api.run(*python_call.read_call(Reader(read, CLIPS), clips, options))


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return audited(read_logo, tmp_path_factory.mktemp("first"))


def command(*words, exit_code=0):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def proposed(name):
    clips = dataset(DRAWN.get(name, with_logo), 16)
    own, others = (
        [
            Shot(str(n), group, video, segmenter=parted_by_motion)
            for n, (video, label, group) in enumerate(clips)
            if label == side
        ]
        for side in (1, 0)
    )
    if name == "region":
        return Region.in_box((0.7, 0, 1, 0.3), own, others)
    return FROM_PIXELS[name].propose_each(own, others)[0]


@pytest.mark.parametrize("name", [*(name for name in FROM_PIXELS if name != "object"), "region"])
def test_every_cue_is_saved_and_edits_any_clip_on_its_own_device(name, tmp_path):
    Augmentation({name: proposed(name)}).save(tmp_path / "cues")
    augment = wa.load_augmentation(tmp_path / "cues")
    batch = torch.stack([video for video, *_ in dataset(DRAWN.get(name, with_logo), 12)])
    torch.manual_seed(0)
    augment(batch)  # fills the caches of filters
    with torch.device("meta"):  # any tensor that is made without naming a device now lands on another
        assert not torch.equal(augment(batch), batch)
    for shape in [(3, 1, 9, 12), (2, 3, 2, 17, 8), (4, 3, 11, 70, 100), (0, 3, 4, 8, 8)]:
        edited = augment(torch.rand(shape).half())
        assert (edited.shape, edited.dtype, bool(((edited >= 0) & (edited <= 1)).all())) == (shape, torch.half, True)


@pytest.mark.parametrize(
    ("name", "kind"), [("overlay", "overlay"), ("colour", "colour"), ("repeats", "timing"), ("shake", "camera")]
)
def test_an_augmented_cue_says_nothing_about_the_label(name, kind):
    clips = dataset(DRAWN[name], 120)
    video, labels = torch.stack([one for one, *_ in clips]), torch.tensor([label for _, label, _ in clips])
    reader = Reader(CUES[kind][1], clips)
    torch.manual_seed(0)
    before, after = (
        ((reader(one) > 0) == labels).float().mean() for one in (video, Augmentation({name: proposed(name)})(video))
    )
    assert (before > 0.95, abs(after - 0.5) < 0.15) == (True, True)


@pytest.mark.parametrize("name", ["scene", "actor", "region"])
@pytest.mark.parametrize("one_by_one", [False, True])
def test_what_is_pasted_comes_from_the_training_clips(name, one_by_one):
    """They have no green, and the audited clips have."""
    training = torch.stack([as_video(footage(100 + n)) for n in range(8)]) * torch.tensor([1, 0, 1]).view(3, 1, 1, 1)
    augment = Augmentation({name: proposed(name)}, 1)
    torch.manual_seed(0)
    edited = torch.stack([augment(clip) for clip in training]) if one_by_one else augment(training)
    assert not edited[:, 1].any()
    assert ((edited - training).abs().amax((1, 2, 3, 4)) > 0.05).sum() >= 5
    assert len(pickle.dumps(augment)) < training[0].nbytes * 2


@pytest.mark.parametrize("batch_size", [1, 8])
def test_swapped_backgrounds_say_little_about_the_label(batch_size):
    labels = torch.randint(2, (96,), generator=torch.Generator().manual_seed(0))
    video = torch.stack([as_video(footage(100 + n)) for n in range(96)]) + 0.2 * labels.view(-1, 1, 1, 1, 1)
    augment = Augmentation({"scene": proposed("scene")}, 1)
    torch.manual_seed(0)
    before, after = (
        ((one[..., :8, :].mean((1, 2, 3, 4)) > 0.59) == labels).float().mean()
        for one in (video, torch.cat([augment(batch) for batch in video.split(batch_size)]))
    )
    assert (before > 0.95, after < 0.65) == (True, True)


def test_a_dark_class_blackens_few_clips_and_cues_do_not_pile_up():
    clips = dataset(lambda frames, _: frames // 10, 16)
    shots = [
        [Shot(str(n), group, video) for n, (video, label, group) in enumerate(clips) if label == side]
        for side in (1, 0)
    ]
    cues = {"dark": FROM_PIXELS["colour"].propose(*shots)} | {
        name: proposed(name) for name in ("scene", "sharpness", "noise")
    }
    video = torch.stack([one for one, *_ in clips] * 8)
    torch.manual_seed(0)
    brightness = Augmentation({"dark": cues["dark"]})(video).mean((1, 2, 3, 4))
    assert ((brightness[::2] < 0.1).float().mean() < 0.15, brightness[1::2].max() > 0.4) == (True, True)
    edited = Augmentation(cues, 1)(video[::2])
    motion = (edited - edited.mean(2, keepdim=True)).abs()[:, :, 0, 23:30, 8:16].mean(1).amax((1, 2))
    assert motion.min() > 0.03


def test_an_edit_that_would_hide_the_actor_is_skipped():
    video = as_video(footage(0))
    cover = Overlay.of_picture("a banner", torch.ones(4, 4, 4), box_region((0, 0.25, 1, 1), (48, 48)))
    patch = Shot("", "", video, segmenter=parted_by_motion)
    torch.manual_seed(0)
    assert all(
        one[:, :, 16:38].min() < 0.2 for one in Augmentation({"banner": cover})(video.expand(12, -1, -1, -1, -1))
    )
    exact = replace(patch, segmenter=lambda _: Parts(video[0] < 0.15, video[0] < 0))
    for level, is_skipped in {30 / 255: True, 0.8: False}.items():
        assert (proposed("scene").with_part(torch.full((3, 48, 48), level)).scrambled(exact, 1) is video) == is_skipped


def test_strength_is_saved_and_sets_how_many_clips_are_edited(first, tmp_path):
    video, shares = torch.stack([one for one, *_ in CLIPS] * 4), []
    torch.manual_seed(0)
    for strength in (0, 0.4, 1):
        first.augmentation(strength=strength).save(tmp_path / "cues")
        shares.append(float((wa.load_augmentation(tmp_path / "cues")(video) != video).flatten(1).any(1).float().mean()))
    assert shares == pytest.approx([0, 0.4, 0.95], abs=0.15)
    assert first.augmentation().preview(video[:3]).height == 22 + 3 * 132


@pytest.mark.slow
def test_it_takes_the_colour_order_of_the_audited_dataset(tmp_path):
    rgb = dataset(DRAWN["colour"])
    bgr = [(video.flip(0), *rest) for video, *rest in rgb]
    model, batch = Reader(lambda video: CUES["colour"][1](video.flip(1)), bgr), torch.stack([one[0] for one in bgr])
    options = {"class_names": NAMES, "output": "logits", "masks_per_class": 0}
    run = api.run(*python_call.read_call(model, bgr, options | {"out": tmp_path / "bgr", "channels": "bgr"}))
    run.augmentation().save(tmp_path / "cues")
    in_rgb = api.run(*python_call.read_call(Reader(CUES["colour"][1], rgb), rgb, options | {"out": tmp_path / "rgb"}))
    torch.manual_seed(0)
    edited = wa.load_augmentation(tmp_path / "cues")(batch)
    torch.manual_seed(0)
    torch.testing.assert_close(edited, in_rgb.augmentation()(batch.flip(1)).flip(1))
    assert not torch.equal(edited, batch)


def test_it_follows_torchs_random_state_in_loader_workers_too(first):
    augment, video = first.augmentation(), torch.stack([one for one, *_ in CLIPS])
    draws = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        loader = torch.utils.data.DataLoader([video], None, num_workers=1, collate_fn=augment)
        draws.append(next(iter(loader)))
    assert (torch.equal(*draws[:2]), torch.equal(*draws[1:])) == (True, False)


def test_it_says_what_is_wrong(first, tmp_path):
    assert list(first.augmentation("overlay").cues) == [f"action:{NAMES[1]}:overlay"]
    with pytest.raises(wa.AuditError, match="'colour' is no cue_id"):
        first.augmentation(["colour"])
    for video in (torch.rand(2, 8, 3, 9, 9), torch.randn(3, 8, 9, 9), torch.zeros(3, 8, 9, 9, dtype=torch.uint8)):
        with pytest.raises(wa.AuditError, match="before any normalisation"):
            first.augmentation()(video)
    with pytest.warns(UserWarning, match="no proven shortcut. The augmentation changes nothing"):
        assert wa.open_run(first.folder.location, excuse=NAMES).augmentation()(CLIPS[1][0]) is CLIPS[1][0]
    torch.save({}, tmp_path / "pickled")
    with pytest.raises(wa.AuditError, match="not a saved augmentation"):
        wa.load_augmentation(tmp_path / "pickled")


def test_weights_give_each_class_the_same_share_of_the_cue(first):
    has_logo = [n % 8 in (0, 1, 3, 5) for n in range(32)]
    training = [(as_video(with_logo(footage(n), None) if has_logo[n] else footage(n)), n % 2) for n in range(32)]
    table = first.sample_weights(training)
    assert table.iloc[:, 3].tolist() == has_logo
    assert table.groupby(["label", table.columns[3]]).weight.sum().tolist() == pytest.approx([8] * 4)
    with pytest.warns(UserWarning, match="100% of the clips of <b>cued have .* weights cannot help"):
        first.sample_weights(CLIPS)


def test_the_challenge_set_gives_the_stored_scores_and_spares_other_files(first, tmp_path):
    manifest = first.challenge(tmp_path, CLIPS)
    videos = (decode_clip(Clip("", str(tmp_path / path), ""), Sampling(8, 48, 48)).frames for path in manifest.path)
    is_right = (Reader(read_logo, CLIPS)(as_video(np.stack(list(videos)))) > 0).numpy() == (manifest.label == NAMES[1])
    assert is_right.groupby(manifest.edit).agg(["mean", "size"]).T.to_dict("list") == {
        "added": [0, 12],
        "intact": [1, 24],
        "removed": [0, 12],
    }

    for path in manifest.path[manifest.source_clip_id == "3"]:
        (tmp_path / path).unlink()
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("videos/*")}
    pd.testing.assert_frame_equal(first.challenge(tmp_path, CLIPS), manifest)
    assert written.items() < {path: path.stat().st_mtime_ns for path in tmp_path.glob("videos/*")}.items()

    (tmp_path / "manifest.csv").write_text("mine")
    for out, data, words in [
        (tmp_path, CLIPS, "was changed"),
        (tmp_path / "videos", CLIPS, "holds something"),
        (tmp_path / "new", CLIPS[::-1], "other frames"),
        (tmp_path, None, "data=dataset"),
    ]:
        with pytest.raises(wa.AuditError, match=words):
            first.challenge(out, data)
    assert (tmp_path / "manifest.csv").read_text() == "mine"


@pytest.mark.parametrize(
    "sampling",
    [
        Sampling(8, 40, 33),
        Sampling(8, 31, 31, "timesformer_segments", antialias=False),
        Sampling(5, 36, 32, "dense_from_start", 32),
        Sampling(16, 36, 32, "dense_centred", 3),
        Sampling(4, 30, 27, fit="squash", resize_width=50, input_width=44),
        Sampling(4, 30, 30, fit="pad", resize_width=50, input_width=50),
    ],
)
def test_the_runs_sampling_reads_a_challenge_video_back_exactly(sampling, tmp_path):
    frames = np.random.default_rng(0).integers(0, 256, (sampling.num_frames, *sampling.frame_size, 3), np.uint8)
    (tmp_path / "clip.mp4").write_bytes(lossless_mp4(frames, sampling))
    np.testing.assert_array_equal(decode_clip(Clip("", str(tmp_path / "clip.mp4"), ""), sampling).frames, frames)


@pytest.mark.slow
def test_cues_from_tests_a_cue_that_the_second_runs_clips_lack(first, tmp_path):
    second = audited(
        read_logo, tmp_path, dataset(lambda frames, _: frames), skip_cues=True, cues_from=first.folder.location
    )
    assert second.rows("select proven, others_captured from shortcuts") == [{"proven": True, "others_captured": 1}]


@pytest.mark.slow
def test_the_commands_work_from_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for split in ("train", "test"):
        for number, (video, label, _) in enumerate(CLIPS):
            frames = (255 * video).round().byte().permute(1, 2, 3, 0).numpy()
            Path("clips", split, "ab"[label]).mkdir(parents=True, exist_ok=True)
            Path("clips", split, "ab"[label], f"{number}.mp4").write_bytes(lossless_mp4(frames, Sampling(8, 48, 48)))
    audited(read_logo, "run", "clips", split="test", class_names=["a", "b"], frames=8, resize=48, size=48)
    assert "weights cannot help" in command("weights", "run", "--out", "weights.csv")
    assert pd.read_csv("weights.csv").groupby("label")["action:b:overlay"].mean().tolist() == [0, 1]
    Path("clips").rename("moved")
    assert "--root" in command("challenge", "run", "--out", "challenge", exit_code=2)
    assert "24 intact" in command("challenge", "run", "--out", "challenge", "--root", "moved/test")


@pytest.mark.slow
def test_the_page_on_repair_removes_a_shortcut(tmp_path, monkeypatch):
    """The second class has a logo, and its patch moves the other way."""

    class LogoAndDirection(nn.Module):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(2, 2, bias=False)
            self.head.weight.data = torch.tensor([[0, 0], [3.0, 0.1]])

        def forward(self, video):
            left = video[..., 16:, :20].mean((1, 3, 4))
            return self.head(torch.stack([read_logo(video) / 32 - 1, 40 * (left[:, 0] - left[:, -1])], 1))

    monkeypatch.chdir(tmp_path)
    clips = dataset(lambda frames, rng: with_logo(frames[::-1].copy(), rng), 104)
    names = {
        "test_set": [(*item[:2], str(n)) for n, item in enumerate(clips[:64])],
        "training_set": [item[:2] for item in clips[64:]],
        "class_names": NAMES,
    }
    names |= {"model": LogoAndDirection(), "epochs": 10, "learning_rate": 0.05}
    torch.manual_seed(0)
    exec(examples("docs/repair.md", "python")[0], names)
    assert names["changes"][["kind", "change", "accuracy_b"]].to_numpy().tolist() == [["overlay", "gone", 1]]
    names["before"].augmentation().save("cues.safetensors")
    script = "import sys, wherewhen_audit as wa; wa.load_augmentation('cues.safetensors'); "
    script += "print({'ray', 'duckdb', 'av'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
