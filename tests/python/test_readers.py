"""A slow Dataset is read by forked processes, and gives the very frames that it gives here."""

import os
import socket
import subprocess
import time
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

from testbed.colour_model import ColourModel
from wherewhen_audit.pipeline.engine import local_reading
from wherewhen_audit.pipeline.engine.forked_readers import can_fork
from wherewhen_audit.reports import time_spent

pytestmark = pytest.mark.skipif(not can_fork(), reason="readers are forked only on Linux")

CLIPS = np.random.default_rng(0).integers(0, 256, (36, 3, 4, 16, 16), np.uint8)
OPTIONS = {"skip_cues": True, "batch_size": 2, "readers": 3}
CHECKSUMS = "select clip_id, frames_checksum from latest_screen order by clip_id"


class Slow:
    def __init__(self, read, log, pause_seconds=0.02):
        self.read, self.log, self.pause_seconds = read, log, pause_seconds

    def __len__(self):
        return len(CLIPS)

    def __getitem__(self, index):
        time.sleep(self.pause_seconds)
        video = torch.from_numpy(self.read(index).copy())
        self.log.mkdir(exist_ok=True)
        (self.log / str(os.getpid())).touch()
        return video, index % 3

    def other_readers(self):
        return {int(one.name) for one in self.log.iterdir()} - {os.getpid()}


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(local_reading, "LEAST_WAIT_SECONDS", 0)
    monkeypatch.setattr(local_reading, "_LEAST_WAIT_SHARE", 0)
    monkeypatch.setattr(local_reading, "_LEAST_PATIENCE_SECONDS", 0.5)


@pytest.fixture
def expected(audit, tmp_path):
    items = Slow(CLIPS.__getitem__, tmp_path / "here", 0)
    return audit(ColourModel(), items, out="expected", **OPTIONS | {"readers": 0}).rows(CHECKSUMS)


def test_readers_share_no_position_in_a_file_and_end_with_the_call(audit, expected, tmp_path):
    def read(index):
        file.seek(index * CLIPS[0].nbytes)
        time.sleep(0.02)  # in which another reader seeks
        return np.frombuffer(file.read(CLIPS[0].nbytes), np.uint8).reshape(CLIPS[0].shape)

    CLIPS.tofile(tmp_path / "clips")
    with (tmp_path / "clips").open("rb", buffering=0) as file:
        run = audit(ColourModel(), items := Slow(read, tmp_path / "log", 0), **OPTIONS)
    assert (run.rows(CHECKSUMS), len(items.other_readers())) == (expected, 3)
    assert not any(map(psutil.pid_exists, items.other_readers()))


@pytest.mark.parametrize("fault", ["connection", "crash", "hang"])
def test_a_dataset_that_does_not_work_in_a_copy_is_read_here(audit, expected, tmp_path, capsys, fault):
    def read(index):
        if fault == "connection":
            ours.send(bytes([index]))
            return CLIPS[theirs.recv(1)[0]]
        if os.getpid() != pid:
            os._exit(1) if fault == "crash" else time.sleep(600)
        return CLIPS[index]

    (ours, theirs), pid = socket.socketpair(), os.getpid()
    with ours, theirs:
        run = audit(ColourModel(), items := Slow(read, tmp_path / "log"), **OPTIONS)
    assert (run.rows(CHECKSUMS), run.rows("from failures"), items.other_readers()) == (expected, [], set())
    assert capsys.readouterr().err.count("cannot be read in other processes") == 1


@pytest.mark.parametrize("fault", ["always", "connection for late items", "scratch file", "program's scratch file"])
def test_a_dataset_that_would_silently_give_other_clips_is_read_here(audit, expected, tmp_path, capsys, fault):
    def read(index):
        if fault == "always":
            return CLIPS[index] * (os.getpid() == pid)
        if "connection" in fault:
            with suppress(Exception):
                return CLIPS[index if index not in late else ours.send(bytes([index])) and theirs.recv(1)[0]]
            return CLIPS[index] * 0
        subprocess.run(f"echo {index} > scratch", shell=True, check=True) if "program" in fault else scratch.write_text(
            str(index)
        )
        time.sleep(0.02)
        return CLIPS[int(scratch.read_text())]

    (ours, theirs), pid, scratch, late = socket.socketpair(), os.getpid(), Path("scratch"), range(30, 36)
    with ours, theirs, chdir(tmp_path):
        run = audit(ColourModel(), Slow(read, tmp_path / "log"), **OPTIONS | {"readers": None})
    assert (run.rows(CHECKSUMS), run.rows("from failures")) == (expected, [])
    assert capsys.readouterr().err.count("cannot be read in other processes") == 1


@pytest.mark.parametrize("readers", [None, 2])
def test_readers_may_print_and_those_that_are_asked_for_may_write(audit, expected, tmp_path, capfd, readers):
    def read(index):
        os.write(2, b"a decoder's warning\n" * (os.getpid() != pid))
        (tmp_path / f"{index}.cache").write_bytes(b"cached" * bool(readers))
        return CLIPS[index]

    pid = os.getpid()
    assert (
        audit(ColourModel(), Slow(read, tmp_path / "log"), **OPTIONS | {"readers": readers}).rows(CHECKSUMS) == expected
    )
    said = capfd.readouterr().err
    assert ("a decoder's warning" in said, "cannot be read in other processes" in said) == (True, False)


def test_a_bad_item_fails_alone_and_the_readers_go_on(audit, tmp_path, capsys):
    def read(index):
        return CLIPS[index if index != 20 else 99]

    run = audit(ColourModel(), Slow(read, tmp_path / "log"), **OPTIONS)
    assert run.rows("select example_clip_id, clips from failures") == [{"example_clip_id": "20", "clips": 1}]
    assert "cannot be read in other processes" not in capsys.readouterr().err


def test_a_run_says_where_its_time_went_and_that_reading_is_the_bottleneck(audit, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(time_spent, "_LEAST_WAIT_SECONDS", 0.5)
    audit(ColourModel(), items := Slow(CLIPS.__getitem__, tmp_path / "log", 0.04), **OPTIONS | {"readers": 0})
    said = capsys.readouterr().err
    assert (said.count("Reading the clips is the bottleneck"), items.other_readers()) == (1, set())
    assert ": screening " in said
    assert "It read 36 clips, each once." in said
