"""Pages and exports name no folder of the user's, and an export holds no picture unless it is asked to."""

import base64
import re
import shutil
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import wherewhen_audit as wa
from testbed.colour_clips import write_colour_video
from testbed.stored_runs import make_clips, store_run
from testbed.tensor_clips import COLOURS, ColourClips, ColourNet
from tests.released.helpers import HERE, command
from wherewhen_audit.queries.sharing import Pathless


def page_text(file):
    """With its downloads."""
    html = Path(file).read_text()
    downloads = re.findall(r"charset=utf-8;base64,([\w+/=]+)", html)
    return " ".join([html, *(base64.b64decode(one).decode() for one in downloads)])


def exported_text(file):
    with duckdb.connect(file) as connection:
        tables = [name for (name,) in connection.sql("select table_name from duckdb_tables()").fetchall()]
        return repr([connection.sql(f'from "{name}"').fetchall() for name in tables])


@pytest.mark.slow
def test_nothing_that_is_shared_names_the_users_folders(tmp_path, monkeypatch):
    home, disk = tmp_path / "Ann Private", tmp_path / "private disk"
    paths = [disk / f"{name}/{number}.mp4" for name in COLOURS for number in range(4)]
    for path in paths:
        write_colour_video(path, path.parent.name, int(path.stem))
    paths[0].write_text("no video")
    columns = {"label": [path.parent.name for path in paths], "mask": "/mnt/private/masks/1.png"}
    home.mkdir()
    monkeypatch.chdir(home)
    pd.DataFrame({"video_path": [*paths[:-1], disk / "gone.mp4"], "split": ["train", "test"] * 6} | columns).to_csv(
        "a.csv"
    )
    options = {"class_names": COLOURS, "num_frames": 4, "input_size": 16, "masks_per_class": 1, "split": "all"}
    run = wa.audit(ColourNet(), home / "a.csv", out=home / "run", **options)
    wa.scan("a.csv", out="scan", encoder=shutil.copytree(HERE / "format_2/encoder", home / "encoder"))
    for name in ("run", "scan"):
        command("export", name, "--out", f"{name}.duckdb")
        for text in (page_text(f"{name}/report.html"), exported_text(f"{name}.duckdb")):
            assert "red/0.mp4 is truncated" in text
            assert not re.findall(f".{{0,40}}(?:rivate|{re.escape(tmp_path.name)}).{{0,20}}", text)
    with duckdb.connect("run.duckdb") as connection:
        for query in ("select count(*) from predictions", "select clips, accuracy from head_accuracy", "from coverage"):
            assert connection.sql(query).fetchall() == [tuple(row.values()) for row in run.rows(query)]
        verdicts = "select class_name, clips, verdict from class_verdicts order by all"
        assert connection.sql(verdicts).fetchall() == [tuple(row.values()) for row in run.rows(verdicts)]


def test_paths_go_and_other_text_stays(tmp_path):
    names = ["/m/01/x", "pick up/put down"]
    pathless = Pathless(
        wa.open_run(store_run(tmp_path, make_clips({"a": 1}), {"action": names}).location).database.snapshot
    )
    for kept in (*names, "action:/m/01/x:overlay", "https://example.org/a/b", "a / b / c", "1/2/3", "</b></i>"):
        assert pathless(kept) == kept
    assert pathless("No file '/home/ann/flow/1.npy' or C:\\Users\\ann\\2.npy") == "No file '1.npy' or 2.npy"
    assert pathless("/Users/Ann Lee/raw/6.mp4 and raw/7.mp4") == "6.mp4 and raw/7.mp4"
    assert pathless({"hf:/data/ann/model": ["s3://anns-bucket/x/a.mp4"]}) == {"hf:model": ["a.mp4"]}


@pytest.mark.slow
def test_an_export_has_pictures_only_if_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wa.audit(ColourNet(), ColourClips(6), out="run", class_names=COLOURS, masks_per_class=1)
    for run in ("run", *(str(HERE / "format_2" / name) for name in ("run", "scan"))):
        for flags in ([], ["--pictures"]):
            command("export", run, "--out", "run.duckdb", "--overwrite", *flags)
            assert ("JFIF" in exported_text("run.duckdb")) == bool(flags)
