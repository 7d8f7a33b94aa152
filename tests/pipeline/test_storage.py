import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from testbed.stored_runs import failed_row, make_clips, store_run
from wherewhen_audit import AuditError, open_run
from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.pipeline.registry import run_folder
from wherewhen_audit.pipeline.steps.screen import Screen
from wherewhen_audit.storage import claim, compaction
from wherewhen_audit.storage.claim import Claim
from wherewhen_audit.storage.compaction import compact, repair

CLIPS = make_clips({"a": 9})
CLIP_IDS = [clip.clip_id for clip in CLIPS]


@pytest.fixture
def folder(tmp_path):
    folder = store_run(tmp_path / "a run #1 100%", CLIPS, {"action": ["a", "b"]})
    for clip_id in CLIP_IDS:
        folder.commit("screen", [failed_row("screen", clip_id)])
    return folder


def clip_ids(folder):
    return folder.dataset("screen").to_table()["clip_id"].to_pylist()


def test_a_part_is_plain_parquet_that_states_its_format(folder):
    compact(folder, "screen")
    with Path(*folder.parts("screen")).open("rb") as file:
        table = pq.read_table(file)
    assert table.schema.equals(Screen.table.schema)
    assert table.schema.metadata[b"wherewhen_audit.format_version"] == b"3"


class KilledError(Exception):
    pass


@pytest.mark.parametrize("steps", range(13))
def test_compaction_may_be_killed_after_any_step(folder, monkeypatch, steps):
    monkeypatch.setattr(compaction, "MERGED_BYTES", 3.5 * folder.stored_parts("screen")[0].size_bytes)
    allowed = iter(range(steps))

    def mortal(action):
        def step(*arguments):
            if next(allowed, None) is None:
                raise KilledError
            action(*arguments)

        return step

    doomed = run_folder(folder.location)
    doomed.write_bytes, doomed.delete = mortal(folder.write_bytes), mortal(folder.delete)
    if steps < 12:  # three merges and nine deletions
        with pytest.raises(KilledError):
            compact(doomed, "screen")
    else:
        compact(doomed, "screen")
    assert clip_ids(folder) == CLIP_IDS

    assert repair(folder) == []
    folder.commit("screen", [failed_row("screen", "next")])
    compact(folder, "screen")
    assert clip_ids(folder) == [*CLIP_IDS, "next"]
    assert len(folder.list_files("screen")) == len(folder.parts("screen")) <= 4


def test_a_listing_that_overlaps_a_compaction_misses_nothing(folder):
    reader, listings = run_folder(folder.location), [folder.list_files("screen")[:2]]
    compact(folder, "screen")
    reader.list_files = lambda name: listings.pop() if listings else folder.list_files(name)
    assert clip_ids(reader) == CLIP_IDS


@pytest.mark.parametrize("damage", [lambda _: b"", lambda old: old[:-9], lambda old: old[:30] + b"?" + old[31:]])
def test_a_damaged_part_is_never_merged_and_is_set_aside(folder, damage):
    part = Path(folder.parts("screen")[4])
    part.write_bytes(damage(part.read_bytes()))
    compact(folder, "screen")
    assert repair(folder) == [f"screen/{part.name}"]
    assert clip_ids(folder) == CLIP_IDS[:4] + CLIP_IDS[5:]
    assert part.with_suffix(".parquet.damaged").exists()


def test_a_full_disk_leaves_a_run_that_opens(folder, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    for write in (lambda: folder.commit("screen", [failed_row("screen", "x")]), lambda: compact(folder, "screen")):
        with pytest.raises(RunStoppedError, match="is full"):
            write()
    assert len(folder.list_files("screen")) == 9
    assert len(open_run(folder.location).sql("from clips where status = 'failed'")) == 9


@pytest.mark.parametrize(
    ("text", "message"), [('{"format_version": 99}', "Upgrade"), ("{", "damaged"), ("[]", "damaged"), ("", "damaged")]
)
def test_an_unreadable_record_is_refused(folder, text, message):
    folder.write_bytes("run.json", text.encode())
    with pytest.raises(AuditError, match=message):
        folder.read_record()


def test_a_second_driver_is_refused_until_the_first_is_done(folder):
    with Claim(folder, print) as first:
        with pytest.raises(AuditError, match=f"process {os.getpid()}"), Claim(folder, print):
            pass
        first.verify()
    with Claim(folder, print):
        pass
    assert folder.list_files("claims") == []


def test_a_copy_is_free_of_the_claim_and_another_way_to_the_run_is_not(folder, tmp_path):
    (tmp_path / "link").symlink_to(folder.location)
    with Claim(folder, print) as first:
        with Claim(run_folder(shutil.copytree(folder.location, tmp_path / "copy")), pytest.fail):
            first.verify()
        with pytest.raises(AuditError, match="another driver"), Claim(run_folder(tmp_path / "link"), print):
            pass


def test_a_dead_driver_on_this_machine_is_not_waited_for(folder):
    script = (
        "import sys; from wherewhen_audit.storage import claim, folder;"
        "claim.Claim(folder.Folder(sys.argv[1]), print).__enter__()"
    )
    subprocess.run([sys.executable, "-c", script, folder.location], check=True)
    assert len(folder.list_files("claims")) == 1
    with Claim(folder, pytest.fail):
        assert len(folder.list_files("claims")) == 1


def test_a_driver_elsewhere_holds_the_run_only_while_it_renews(folder, monkeypatch):
    monkeypatch.setattr(claim, "RENEWAL_SECONDS", 0.05)
    holder = {"host": "elsewhere", "process_space": "", "pid": 1, "process_started": 0, "renewed": 0}

    def renew(_=None):
        holder["renewed"] += 1
        folder.write_bytes("claims/other.json", json.dumps(holder).encode())

    renew()
    with pytest.raises(AuditError, match="process 1 on elsewhere"), Claim(folder, renew):
        pass
    monkeypatch.setattr(claim, "SILENCE_SECONDS", 0.2)
    with Claim(folder, print):
        assert not folder.has("claims/other.json")


def test_a_driver_that_was_taken_for_dead_writes_no_more(folder):
    with Claim(folder, print) as held:
        folder.delete(*claim.holders(folder))
        with pytest.raises(RunStoppedError, match="taken over"):
            held.verify()
