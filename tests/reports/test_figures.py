import io
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import matplotlib.text
import numpy as np
import pytest
import torch
from PIL import Image

import wherewhen_audit as wa
from testbed.videos import frame_numbers, write_numbered_video
from tests.reports.awkward_text import AWKWARD_NAMES
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.method.freeze import source_frames
from wherewhen_audit.method.perturb import BLUR_SIGMA_SHARE, perturb
from wherewhen_audit.pipeline.run import Run
from wherewhen_audit.reports.figures.evidence import (
    DEFAULT_BLUR_SIGMA_SHARE,
    UNINFORMATIVE,
    draw_evidence,
    frame_sources,
)
from wherewhen_audit.reports.figures.lettering import plain_lettering
from wherewhen_audit.reports.figures.notebook import mask_pair_png

MODEL = """
import torch

class Brightness(torch.nn.Module):
    num_frames, resize, input_size = 4, 32, 32

    def forward(self, video):
        level = video.mean((1, 2, 3, 4))
        return torch.stack([level + 1, -level], 1)

def build():
    return Brightness()
"""


@pytest.fixture
def explain_words(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    video = write_numbered_video(tmp_path / "[red] clip.mp4", 40, fps=10)
    return ["explain", str(video), "--model", f"{tmp_path}/model.py:build", "--out", str(tmp_path / "figure.png")]


def test_the_picture_of_the_models_input_is_the_models_input():
    rng = np.random.default_rng(0)
    frames = rng.integers(0, 256, (6, 40, 56, 3), np.uint8)
    frames[:, :20, :30] //= 4  # something for the blur to spread
    appearance, keep = rng.random((6, 40, 56), np.float32) ** 4, np.array([0, 1, 0, 1, 0, 0], bool)
    video = torch.tensor(frames).movedim(-1, 0)[None] / 255
    seen = perturb(video, torch.tensor(appearance)[None], torch.tensor(keep)[None])[0].movedim(0, -1) * 255
    evidence = draw_evidence(appearance, keep, keep, frames, height_pixels=40)
    assert np.array_equal(evidence.original, frames)
    assert np.abs(evidence.as_seen - seen.numpy()).max() < 0.51
    assert DEFAULT_BLUR_SIGMA_SHARE == BLUR_SIGMA_SHARE


def test_frozen_frames_copy_the_same_frames_as_in_the_method():
    keep_sets = (np.arange(1, 256)[:, None] >> np.arange(8) & 1).astype(bool)
    assert [frame_sources(keep).tolist() for keep in keep_sets] == source_frames(torch.tensor(keep_sets)).tolist()


@pytest.mark.parametrize(("brightest", "brightened"), [(0, False), (20, True), (255, False)])
def test_only_very_dark_clips_are_brightened(brightest, brightened):
    frames = np.broadcast_to(np.linspace(0, brightest, 32).astype(np.uint8)[:, None], (2, 32, 32, 3))
    evidence = draw_evidence(np.ones((2, 32, 32)), np.ones(2), np.ones(2), frames, height_pixels=32)
    assert evidence.brightened == brightened
    assert evidence.original.max() == (255 if brightest else 0)


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_show_keeps_awkward_names_as_text(awkward_run, command, tmp_path, name):
    result = command("show", awkward_run, f"{name}/001.mp4", "--out", tmp_path / "figure.png")
    assert (result.exit_code, result.stderr) == (0, "")
    assert f"Predicted action: {name}, 90% intact and 80% under the masks." in result.stdout
    assert Image.open(tmp_path / "figure.png").info["Title"] == f"{name}/001.mp4"


def test_dollars_are_not_read_as_maths():
    with plain_lettering("$x$"):
        assert not matplotlib.text.Text(text="$x$").get_parse_math()


def test_show_writes_pdf_and_gif(awkward_run, command, tmp_path):
    for name in ("figure.PDF", "figure.gif"):
        assert command("show", awkward_run, "洗う мыть/000.mp4", "--out", tmp_path / "new" / name).exit_code == 0
    assert (tmp_path / "new" / "figure.PDF").read_bytes().startswith(b"%PDF")
    assert Image.open(tmp_path / "new" / "figure.gif").n_frames == 8


def test_show_draws_the_masks_of_a_clip_whose_video_is_gone(partial_run, command, tmp_path):
    result = command("show", partial_run, "wash-00", "--out", tmp_path / "figure.png")
    assert result.exit_code == 0
    assert "Only the masks are drawn. /absent/wash-00.mp4 is absent." in result.stderr


@pytest.mark.parametrize(
    ("clip_id", "out", "message"),
    [
        ("wash-20", "figure.png", "has no masks"),
        ("nobody", "figure.png", "has no clip 'nobody'"),
        ("wash-00", "figure.jpg", "ends in .png, .pdf, .svg or .gif"),
        ("wash-00", "file/figure.png", "Cannot write"),
    ],
)
def test_show_refuses_with_one_message(partial_run, command, tmp_path, clip_id, out, message):
    (tmp_path / "file").touch()
    result = command("show", partial_run, clip_id, "--out", tmp_path / out)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.slow
def test_explain_needs_no_ray(explain_words, tmp_path):
    (tmp_path / "classes.txt").write_text("[red]bright\ndark\n")
    script = "import sys; from wherewhen_audit.cli.main import app; app(standalone_mode=False)"
    script += "; assert 'ray' not in sys.modules"
    options = ["--classes", tmp_path / "classes.txt", "--start", "1", "--duration", "0.8"]
    done = subprocess.run([sys.executable, "-c", script, *explain_words, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "4 frames, from 1.10 s to 1.70 s." in done.stdout
    assert "Predicted action: [red]bright," in done.stdout
    assert Image.open(tmp_path / "figure.png").info["Title"] == "[red] clip.mp4"


def test_explain_from_a_start_runs_to_the_end_and_numbers_unnamed_classes(explain_words, command):
    result = command(*explain_words, "--start", 3.2)
    assert "4 frames, from 3.30 s to 3.90 s." in result.stdout
    assert "Predicted action: class 0," in result.stdout
    assert "--classes" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--start", "-1"], "--start -1"),
        (["--duration", "0"], "--duration 0"),
        (["--duration", "nan"], "--duration nan"),
        (["--start", "60"], "clip.mp4"),
    ],
)
def test_explain_refuses_times_outside_the_video(explain_words, command, tmp_path, options, message):
    result = command(*explain_words, *options)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "figure.png").exists()


def test_explain_takes_a_models_softmax_as_probabilities_and_refuses_one_without_gradients(
    explain_words, command, tmp_path
):
    def answer(ending):
        (tmp_path / "model.py").write_text(MODEL.replace("-level], 1)", "-level], 1)" + ending))
        result = command(*explain_words)
        return result.output if result.exit_code else result.stdout.partition(" intact")[0]

    assert answer(".softmax(1)") == answer("")
    assert "No gradient reaches" in answer(".detach()")


def test_stored_masks_display_themselves_on_their_own_frames(awkward_run):
    run, clip_id = wa.open_run(awkward_run), "=1+1/000.mp4"
    masks, frames = run.masks(clip_id), decode_clip(run.clip(clip_id), run.record.model.sampling).frames
    first = 16 * int(Path(run.clip(clip_id).path).stem)
    assert frame_numbers(frames) == list(range(first + 1, first + 16, 2))
    own, other = (mask_pair_png(masks, one) for one in (frames, frames[::-1]))
    assert masks._repr_png_() == own != other


def test_a_batch_of_masks_displays_each_clip_on_its_frames():
    colours = torch.tensor([[255, 0, 0], [0, 255, 0]])
    masks = wa.explain(
        lambda clips: clips.mean((2, 3, 4)), colours[:, :, None, None, None].expand(2, 3, 4, 16, 16) / 255
    )
    halves = np.split(np.asarray(Image.open(io.BytesIO(masks._repr_png_())).convert("RGB")), 2)
    shown = [[(half == colour).all(-1).mean() > 0.1 for colour in colours.numpy()] for half in halves]
    assert shown == [[True, False], [False, True]]


def test_every_picture_of_an_uninformative_mask_says_so(explain_words, awkward_run, command, tmp_path, monkeypatch):
    written, set_text = [], matplotlib.text.Text.set_text
    monkeypatch.setattr(
        matplotlib.text.Text, "set_text", lambda self, text: set_text(self, text) or written.append(text)
    )

    def says_so(draw):
        written.clear()
        draw()
        return UNINFORMATIVE in " ".join(map(str, written))

    assert says_so(lambda: command(*explain_words))
    assert says_so(lambda: command(*explain_words[:-1], tmp_path / "figure.gif"))
    assert says_so(wa.explain(lambda clips: clips.mean((2, 3, 4)), torch.ones(1, 3, 2, 8, 8))._repr_png_)
    stored = wa.open_run(awkward_run).masks("=1+1/000.mp4")
    assert not says_so(stored._repr_png_)
    monkeypatch.setattr(Run, "mask_stack", lambda *_: [replace(stored, informative=False)])
    assert says_so(wa.open_run(awkward_run).masks("=1+1/000.mp4")._repr_png_)
    assert says_so(lambda: command("show", awkward_run, "=1+1/000.mp4", "--out", tmp_path / "figure.png"))
