"""A run under the edits that users make between commands, and the gate over it."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from testbed.videos import write_video
from tests.pipeline.helpers import Recorder, audit, stored
from wherewhen_audit import AuditError, open_run
from wherewhen_audit.cli.main import app

NAMES = ("red", "green", "blue")
MODEL = """
import torch
class Net(torch.nn.Module):
    num_frames, resize, input_size, class_names = 4, 16, 16, ["red", "green", "blue"]
    def forward(self, video):  # red and green by their rise, blue by its colour
        colour = video.mean((3, 4))
        return 8 * torch.cat([(colour[:, :2].diff(dim=2).amin(2) * 10 - 0.5).clamp(0, 1), colour[:, 2:].mean(2)], 1)
"""


class Project:
    """Videos that a manifest lists by their absolute paths."""

    def __init__(self, folder, classes=NAMES):
        self.folder, self.disk, self.labels = folder, folder / "disk0", {}
        (folder / "model.py").write_text(MODEL)
        for name in classes * 12:
            self.add(name)

    def add(self, name):
        number = len(self.labels)
        frames = np.random.default_rng(number).integers(0, 30, (4, 16, 16, 3), np.uint8)
        frames[..., NAMES.index(name)] += 200 if name == "blue" else np.uint8([0, 60, 120, 180])[:, None, None]
        write_video(self.disk / f"{name}/{number}.mp4", list(frames))
        self.relabel(f"{name}/{number}.mp4", name)

    def relabel(self, path, name):
        self.labels[path] = name
        rows = (f"{self.disk / path},{label}" for path, label in self.labels.items())
        (self.folder / "clips.csv").write_text("\n".join(["path,label", *rows]))

    def move(self):
        self.disk = self.disk.rename(f"{self.disk}0")
        self.relabel(*next(iter(self.labels.items())))

    def run(self, out="run", progress=None, **options):
        paths = {"annotations": "clips.csv", "model": "model.py:Net", "out": out}
        paths = {name: str((self.folder / path).relative_to(Path.cwd())) for name, path in paths.items()}
        return audit(paths | {"dataset": "manifest", "masks_per_class": 0, "workers": 0}, progress, **options)

    def gate(self, *options, out="run"):
        """On the verdicts. Moved clips keep their ids, so their folds, and a borderline cast, are not a fresh run's."""
        options = ["--examples=0", "--fail-on-shortcuts", "--excuse=*:colour", *options]
        return CliRunner().invoke(app, ["report", f"{self.folder}/{out}", *options])


class Killer(Recorder):
    def advance(self, clips, failed):
        raise KeyboardInterrupt


@pytest.fixture
def clean(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, NAMES[:2])


@pytest.mark.slow
def test_the_gate_passes_only_a_whole_audit(clean):
    def refusal(*options):
        result = clean.gate(*options)
        assert result.exit_code == 3
        return result.stderr

    clean.run(limit=23)
    assert "1 left out by --limit" in refusal()
    planned = set(open_run("run").sql("from clips").path)
    [last] = [path for path in clean.labels if str(clean.disk / path) not in planned]
    (clean.disk / last).rename("away.mp4")
    clean.run()
    assert "1 absent or failed" in refusal()
    assert clean.gate("--allow-missing=0.05").exit_code == 0
    assert "too few clips of" in refusal("--allow-missing=0.05", "--threshold=min_clips=12")
    Path("away.mp4").rename(clean.disk / last)
    clean.run()
    assert "no class could be judged" in refusal("--threshold=min_clips=13")
    clean.relabel(last, "blue")
    assert "have changed since" in refusal()
    Path("clips.csv").write_text("path,label\n,red")
    assert "line 2 has no path" in refusal()
    Path("run/plan.parquet").unlink()
    assert "lacks its plan.parquet" in refusal()


def test_moved_videos_keep_their_scores_and_other_videos_do_not_take_them(clean, monkeypatch):
    before = stored(clean.run().folder, "screen")
    clean.move()
    monkeypatch.chdir(clean.folder.parent)
    run = clean.run()
    assert stored(run.folder, "screen") == before
    assert all(Path(path).is_file() for path in run.sql("from clips").path)
    clean.move()
    for path in clean.labels:
        write_video(clean.disk / path, [np.zeros((16, 16, 3), np.uint8)] * 4)
    with pytest.raises(AuditError, match="none of the clips that were screened"):
        clean.run()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_any_history_ends_as_a_fresh_run_does(tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    project, draw = Project(tmp_path, NAMES[: 2 + seed % 2]), random.Random(seed)

    def killed():
        project.add(draw.choice(NAMES))  # so that there is work to be killed in
        with pytest.raises(KeyboardInterrupt):
            project.run(progress=Killer(), batch_size=4)

    def fresh():
        shutil.rmtree(tmp_path / "fresh", ignore_errors=True)
        return project.run("fresh")

    def gate():
        if project.gate().exit_code == 0:
            fresh()
            assert project.gate(out="fresh").exit_code == 0

    steps = [
        project.run,
        killed,
        project.move,
        lambda: project.run(limit=draw.randint(3, 30)),
        lambda: project.relabel(draw.choice(list(project.labels)), draw.choice(NAMES)),
        lambda: [project.add(name) for name in [draw.choice(NAMES)] * draw.choice([1, 12])],
        lambda: monkeypatch.chdir(draw.choice([tmp_path, tmp_path.parent])),
    ]
    project.run(limit=draw.randint(20, 40))
    for step in draw.sample(steps, len(steps)):
        step()
        gate()
    resumed, new = project.run(), fresh()
    assert len(stored(resumed.folder, "screen")) == len(project.labels)
    by_path = "select path, probe, variant, logits from logits join clips using (clip_id) order by all"
    for query in (by_path, "select class_name, verdict, round(appearance_reliance, 4) from class_verdicts"):
        assert resumed.rows(query) == new.rows(query)
    assert project.gate().exit_code == project.gate(out="fresh").exit_code


@pytest.mark.parametrize("option", ["--out", "--root", "--annotations", "--model", "--cues-from", "--address"])
@pytest.mark.parametrize("address", ["s3://KEY:SEC/RET@bucket/x", "https://127.0.0.1/x?X-Amz-Signature=SEC/RET"])
def test_a_secret_is_refused_and_not_repeated(tmp_path, monkeypatch, option, address):
    monkeypatch.chdir(tmp_path)
    Path("c.toml").write_text(f"{option[2:]} = {json.dumps(address)}")
    for words in ([option, address], ["--config", "c.toml"]):
        result = CliRunner().invoke(app, ["run", "--dataset", "folder", *words])
        assert (result.exit_code, "SEC/RET" in result.output, "AWS_*" in result.output) == (2, False, True)
    assert [path.name for path in tmp_path.iterdir()] == ["c.toml"]


def test_a_renamed_folder_vouches_only_for_its_own_videos(clean):
    before = stored(clean.run().folder, "screen")
    (clean.disk / "red").rename(clean.disk / "rouge")
    write_video(clean.disk / "rouge/0.mp4", [np.zeros((16, 16, 3), np.uint8)] * 4)
    clean.labels = {path.replace("red/", "rouge/"): name for path, name in clean.labels.items()}
    clean.relabel("rouge/0.mp4", "red")
    assert [row[0] for row in set(stored(clean.run().folder, "screen")) - set(before)] == [f"{clean.disk}/rouge/0.mp4"]
