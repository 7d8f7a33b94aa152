"""Data behind a URI, through a PyArrow filesystem that serves a local folder."""

import pyarrow.fs as pafs
import pytest

from testbed.videos import cut_short, frame_numbers, write_numbered_video
from tests.epic_tree import write_epic_tree
from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.datasets.video.decode import decode_clip, decode_clips
from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.model_card import Sampling
from wherewhen_audit.storage import files

FOUR = Sampling(4, 48, 48)


@pytest.fixture(autouse=True)
def connections(tmp_path, monkeypatch):
    uris = set()

    def connect(bucket_uri, anew):
        uris.add(bucket_uri)
        return pafs.SubTreeFileSystem(str(tmp_path), pafs.LocalFileSystem()), "bucket"

    monkeypatch.setattr(files, "connect", connect)
    return uris


def test_a_folder_and_a_manifest_with_odd_names(tmp_path, write, connections):
    write_numbered_video(tmp_path / "bucket/data/open it/50% #1.mp4", 8)
    cut_short(write_numbered_video(tmp_path / "bucket/data/open it/cut.mkv", 80))
    write("bucket/data/clips.csv", "path,start\nopen it/50% #1.mp4,0.4\ngone.mp4,\n")
    whole, cut = decode_clips(read_dataset("folder", "s3://bucket/data/?region=local").clips, FOUR)
    assert frame_numbers(whole.frames) == [1, 3, 5, 7]
    assert "truncated" in str(cut)
    manifest = read_dataset("manifest", annotations="s3://bucket/data/clips.csv?region=local")
    segment, gone = decode_clips(manifest.clips, FOUR)
    assert (frame_numbers(segment.frames), gone.kind, manifest.absent_clip_ids) == (
        [4, 5, 6, 7],
        "absent",
        {"gone.mp4"},
    )
    assert connections == {"s3://bucket?region=local"}


@pytest.mark.parametrize(("layout", "options"), [("frames", ""), ("tars", "?endpoint_override=http://127.0.0.1")])
def test_epic_frames(tmp_path, layout, options):
    write_epic_tree(tmp_path / "bucket", layout=layout)
    clip = read_dataset("epic", f"s3://bucket{options}").clips[1]
    assert frame_numbers(decode_clip(clip, FOUR).frames) == [33, 41, 49, 57]


def test_credentials_in_a_uri_are_refused_and_not_repeated():
    with pytest.raises(AuditError, match="AWS_") as raised:
        read_dataset("folder", "s3://name:hunter2@bucket/data")
    assert "hunter2" not in str(raised.value)
