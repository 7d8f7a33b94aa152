"""A run belongs to its clips' content, its model's answers and its choices."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import wherewhen_audit as wa
from testbed.colour_clips import write_colour_video
from testbed.tensor_clips import COLOURS, ColourClips, ColourNet
from tests.pipeline.helpers import Recorder, audit
from wherewhen_audit import api
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video import fingerprint
from wherewhen_audit.pipeline.inputs import changed_videos
from wherewhen_audit.pipeline.inputs.python_call import read_call


def live(model, data, out, **options):
    return api.run(*read_call(model, data, {"out": out, "masks_per_class": 0, "skip_cues": True} | options))


def test_any_replaced_video_stops_the_resume_and_the_gate_and_is_not_drawn(inputs, monkeypatch):
    inputs |= {"skip_cues": True}
    run, videos = audit(inputs), Path(inputs["annotations"]).parent
    read = []
    monkeypatch.setattr(changed_videos, "content_hash", lambda *one: read.append(one) or fingerprint.content_hash(*one))
    for touched, expected in ((0, 0), (36, 36), (0, 36)):  # a copy is read once
        for file in list(videos.rglob("*.mp4"))[:touched]:
            os.utime(file, (0, 0))
        run.require_whole(0)
        assert len(read) == expected
    for file in videos.rglob("*.mp4"):
        content = file.read_bytes()
        file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
        os.utime(file, (0, 0))
        clips = {row["clip_id"]: Clip(**row) for row in run.rows("from stored_plan")}
        assert str(file) in changed_videos.changed_video(run.folder, run.record, clips)
        file.write_bytes(content)
    write_colour_video(videos / "blue/11.mp4", "red", 0)
    for refused in (lambda: audit(inputs), lambda: run.require_whole(0)):
        with pytest.raises(wa.AuditError, match=r"blue/11\.mp4 is not the video that was screened"):
            refused()
    from wherewhen_audit.reports.figures.stored_clip import find_clips

    assert "another video" in find_clips(run, ["blue-35"])["blue-35"].footage().problem


def test_a_change_far_into_a_large_file_or_in_one_picture_of_a_folder_is_seen(tmp_path):
    (large := tmp_path / "large.avi").write_bytes(bytes(2**23))
    before = fingerprint.content_hash(Clip("", str(large), ""))
    large.write_bytes(bytes(2**22) + b"x" * 2**20 + bytes(3 * 2**20))
    assert before != fingerprint.content_hash(Clip("", str(large), ""))

    for number, name in enumerate(COLOURS):
        (tmp_path / "clips" / name / "one").mkdir(parents=True)
        for frame in range(4):
            Image.fromarray(np.full((16, 16, 3), number, np.uint8)).save(tmp_path / f"clips/{name}/one/{frame}.png")
    options = {"class_names": COLOURS, "num_frames": 4, "input_size": 16}
    live(ColourNet(), tmp_path / "clips", tmp_path / "run", **options)
    shutil.copy(tmp_path / "clips/red/one/0.png", tmp_path / "clips/blue/one/2.png")
    with pytest.raises(wa.AuditError, match="blue/one is not the video"):
        live(ColourNet(), tmp_path / "clips", tmp_path / "run", **options)


def test_two_models_that_differ_only_on_one_classs_real_clips_share_no_run(tmp_path):
    def marked(video, label, index):
        video[:, :, 0, 0] = float(index % 20 == 7)
        return video, index % 20

    class Net(torch.nn.Module):
        def forward(self, video):
            scores = video.mean((1, 2, 3, 4))[:, None] * torch.arange(20.0)
            return scores + self.gain * (video[:, 0, 0, 0, :1] == 1)

    first, second, clips = Net(), Net(), ColourClips(200, (2, 8, 8), marked)
    first.gain, second.gain = 0, 5
    live(first, clips, tmp_path, class_names=list(map(str, range(20))))
    with pytest.raises(wa.AuditError, match=r"scores of dataset\[\d*7\] have moved"):
        live(second, clips, tmp_path, class_names=list(map(str, range(20))))
    clips.reads.clear()
    live(first, clips, tmp_path, class_names=list(map(str, range(20))))
    assert 20 <= len(set(clips.reads)) <= 23


def test_the_working_folder_is_no_part_of_a_model_but_its_modules_are(inputs, tmp_path, monkeypatch):
    (tmp_path / "library").mkdir()
    (library := tmp_path / "library/gains.py").write_text("GAIN = 20.0")
    (model := tmp_path / "code/gained.py").write_text(
        "from colour_model import ColourModel\nimport gains\n"
        "class Net(ColourModel):\n    def forward(self, video):\n        return gains.GAIN * super().forward(video)"
    )
    inputs |= {"model": f"{model}:Net", "skip_cues": True, "limit": 3}
    monkeypatch.syspath_prepend(library.parent)
    for folder in (tmp_path, tmp_path / "videos", tmp_path):
        monkeypatch.chdir(folder)
        audit(inputs)
        monkeypatch.delitem(os.sys.modules, "gains")
    library.write_text("GAIN = 20.0\nOTHER = 1")
    with pytest.raises(wa.AuditError, match="other weights or code"):
        audit(inputs)


def test_a_folder_that_was_opened_earlier_sees_what_later_commands_wrote(inputs):
    early = audit(inputs, skip_cues=True, limit=3).folder
    audit(inputs, skip_cues=True, limit=6)
    assert (early.dataset("screen").count_rows(), early.foreign_parts()) == (6, [])


def test_a_command_that_leaves_out_the_seed_keeps_it(inputs):
    inputs |= {"skip_cues": True, "limit": 3}
    audit(inputs, seed=7, preset="paper")
    options = audit(inputs, progress := Recorder()).record.invocations[-1].options
    assert (options["seed"], options["preset"]) == (7, "paper")
    assert "The run keeps its --seed 7, --preset paper." in progress.notes
    assert audit(inputs, seed=0).record.invocations[-1].options["seed"] == 0


def test_a_folder_that_can_no_longer_be_read_stops_the_gate(tmp_path):
    for name in COLOURS:
        write_colour_video(tmp_path / "clips" / name / "1.mp4", name, 0)
    options = {"class_names": COLOURS, "num_frames": 4, "input_size": 16}
    run = live(ColourNet(), tmp_path / "clips", tmp_path / "run", multi_label=True, **options)
    assert live(ColourNet(), tmp_path / "clips", tmp_path / "run", **options).record.model.multi_label_heads
    run.require_whole(0)
    (tmp_path / "clips/grey").symlink_to("gone")
    with pytest.raises(wa.AuditError, match="can no longer be read"):
        run.require_whole(0)
    shutil.rmtree(tmp_path / "clips")  # out of reach, as on another machine
    run.require_whole(0)


def test_a_model_or_a_dataset_that_does_not_repeat_itself_is_refused_at_once(tmp_path):
    torch.manual_seed(0)  # two draws of a dropout on three outputs may agree
    generator = np.random.default_rng(0)
    flipping = ColourClips(
        9, wrap=lambda video, label, _: (video.flip(3) if generator.random() < 0.5 else video, label)
    )
    with pytest.raises(wa.AuditError, match="random transforms that cannot be seeded"):
        live(ColourNet(), flipping, tmp_path / "run")
    dropping = ColourNet(lambda score, video: torch.nn.functional.dropout(score(video)))
    with pytest.raises(wa.AuditError, match="different outputs for the same clip"):
        live(dropping, ColourClips(9), tmp_path / "run")
    assert not (tmp_path / "run").exists()
