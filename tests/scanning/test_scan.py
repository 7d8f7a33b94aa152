"""Made-up recordings, each with its own colours, are cut into clips in which a patch moves."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import wherewhen_audit as wa
from testbed.tensor_clips import ColourNet
from testbed.videos import write_video
from wherewhen_audit.cli.main import app
from wherewhen_audit.datasets.readers.every_split import read_every_split
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.reports.html import scan_page

CLASSES = ["<i>open", "close", "wash"]
LEAKED = {f"{source}-1" for source in range(6)}


def cut(source, number, side=32):
    colours = np.random.default_rng(source).integers(0, 255, (4, 4, 3), np.uint8)
    frames = np.repeat(np.asarray(Image.fromarray(colours).resize((side, side), Image.Resampling.NEAREST))[None], 8, 0)
    for time, (top, left) in enumerate(np.random.default_rng([source, number]).integers(0, side - 5, (8, 2))):
        frames[time, top : top + 5, left : left + 5] = 255
    return frames


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Six of the 30 sources are in both splits, and six only in the test split. `wash` has larger frames."""
    folder, rows = tmp_path_factory.mktemp("clips"), []
    for source in range(30):
        for number in range(2):
            name, label = f"{source}-{number}", CLASSES[source % 3]
            write_video(folder / f"{name}.mp4", cut(source, number, 48 if label == "wash" else 32))
            split = "Test" if name in LEAKED or source >= 24 else "Training"
            rows.append({"clip_id": name, "path": str(folder / f"{name}.mp4"), "label": label, "split": split})
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def scanned(clips, encoder, tmp_path_factory):
    return wa.scan(clips, out=tmp_path_factory.mktemp("scan"), encoder=encoder)


def command(*words, exit_code=0):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def test_leaks_and_groups_are_those_of_the_recordings(scanned):
    leaks = scanned.sql("from leaks")
    assert dict(zip(leaks.clip_id, leaks.other_clip_id, strict=True)) == {name: f"{name[0]}-0" for name in LEAKED}
    assert (set(leaks.split), set(leaks.basis)) == ({"test"}, {"look"})
    groups = scanned.sql("from inferred_groups")
    assert groups.groupby("inferred_group").clip_id.agg(lambda ids: len({one[:-2] for one in ids})).tolist() == [1] * 30


def test_a_file_property_gives_its_class_away(scanned):
    told = scanned.rows("select class_name, signal, file_property from dataset_bias where gives_away")
    assert told == [
        {"class_name": "wash", "signal": "file_properties", "file_property": "width in pixels: 48, against 32"}
    ]


def test_the_report_shows_the_pairs_and_the_gate_fails(scanned):
    location = scanned.folder.location
    assert "6 of 18 held-out clips have a likely relative" in command(
        "report", location, "--fail-on-leaks", exit_code=1
    )
    page = Path(location, "report.html").read_text()
    assert (page.count('<span class="reel"'), "&lt;i&gt;open" in page, "<i>open" in page) == (12, True, False)
    assert "Scanned    60 of 60" in command("status", location)
    assert "is a scan" in command("report", location, "--fail-on-proven", exit_code=2)
    assert "is a scan" in command("compare", location, location, exit_code=2)


def test_a_page_that_would_be_too_large_keeps_every_pair_and_pictures_the_least_sure(scanned, monkeypatch, tmp_path):
    def pictured(**options):
        page = Path(scanned.report(tmp_path / "page.html", **options)).read_text()
        assert page.count('type="checkbox"') == 6
        return set(re.findall(r'<img [^>]* title="(\d-1)"', page))

    assert (pictured(examples_for="wash"), pictured(examples=0)) == ({"2-1", "5-1"}, set())
    monkeypatch.setattr(scan_page, "_PICTURE_BYTES", 12_000)
    shown = pictured()
    assert 0 < len(shown) < 6
    assert shown == set(scanned.sql("from leaks").clip_id[-len(shown) :])


@pytest.mark.slow
def test_the_new_split_is_balanced_and_passes_the_gate(scanned, encoder, tmp_path):
    manifest = tmp_path / "clean.csv"
    assert "42 train, 18 test" in command("split", scanned.folder.location, "--out", manifest)
    assert pd.read_csv(manifest).query("split == 'test'").label.value_counts().tolist() == [6, 6, 6]
    assert "exists" in command("split", scanned.folder.location, "--out", manifest, exit_code=2)
    words = ["scan", "--dataset=manifest", "--annotations", manifest, "--encoder", encoder, "--out", tmp_path / "again"]
    assert "lacks 30 of 60 clips" in command(*words, "--workers=0", "--fail-on-leaks", "--limit=30", exit_code=3)
    assert "No leak." in command(*words, "--workers=0", "--fail-on-leaks")
    assert wa.open_run(tmp_path / "again").folder.dataset("screen").count_rows() == 60
    manifest.write_text(manifest.read_text().replace("train", "test", 1))
    assert "have changed" in command("report", tmp_path / "again", "--fail-on-leaks", exit_code=3)


def test_a_finished_run_takes_the_groups_without_screening_again(scanned, clips, tmp_path):
    options = {"split": "test", "out": tmp_path, "masks_per_class": 0, "class_names": CLASSES, "skip_cues": True}
    options |= {"frames": 4, "resize": 16, "size": 16}
    run = wa.audit(ColourNet(), clips, **options)
    assert [note for note in run.record.notes if "no source groups" in note and "--groups-from" in note]
    run = wa.audit(ColourNet(), clips, groups_from=scanned.folder.location, **options)
    assert not [note for note in run.record.notes if "no source groups" in note]
    assert run.folder.dataset("screen").count_rows() == 18
    assert run.sql("from class_verdicts").source_groups.tolist() == [4, 4, 4]
    assert run.sql("from accuracy_by_leak")[["is_leaked", "clips"]].to_numpy().tolist() == [[False, 12], [True, 6]]
    assert "on the 6 clips with a relative" in (tmp_path / "report.html").read_text()
    clean = {"out": tmp_path / "clean", "where": "metadata['is_leaked'] = 'false'"}
    run = wa.audit(ColourNet(), clips, groups_from=scanned.folder.location, **options | clean)
    assert run.sql("from accuracy_by_leak")[["is_leaked", "clips"]].to_numpy().tolist() == [[False, 12]]


@pytest.mark.slow
def test_copies_conflicting_labels_and_annotated_groups(scan, clips):
    write_video(Path("flipped.mp4"), cut(7, 0)[:, :, ::-1].copy())
    Path("broken.mp4").write_text("not a video")
    extra = [
        {"clip_id": "flipped", "path": "flipped.mp4", "label": "wash", "split": "test"},
        {"clip_id": "broken", "path": "broken.mp4", "label": "wash", "split": "test"},
    ]
    rows = pd.concat([clips[12:], pd.DataFrame(extra)])
    run = scan(rows.assign(group=rows.clip_id.map({"8-0": "Ann", "29-0": "Ann"})))
    found = run.sql("select clip_id, other_clip_id, basis from leaks").to_numpy().tolist()
    assert found == [["flipped", "7-0", "copy"], ["29-0", "8-0", "group"]]
    assert run.sql("select label, other_label from label_conflicts").to_numpy().tolist() == [["close", "wash"]]
    assert run.rows("select failed from coverage") == [{"failed": 1}]


@pytest.mark.slow
def test_datasets_by_split_lend_their_groups_to_an_audit(scan):
    def items(cuts):
        return [(as_video(cut(source, number)), source % 3) for source, number in cuts]

    test = items([(0, 1), (0, 2), (30, 0), (31, 0)])
    run = scan({"train": items((source, 0) for source in range(20)), "test": test}, class_names=CLASSES)
    assert run.sql("from leaks").other_clip_id.tolist() == ["0", "0"]
    assert set(run.sql("from dataset_bias").class_name) == set(CLASSES)
    options = {"groups_from": "scan", "masks_per_class": 0, "class_names": CLASSES}
    audited = wa.audit(ColourNet(), test, out="run", **options).sql("from clips")
    assert (audited.source_group.nunique(), audited.source_group[0]) == (3, audited.source_group[1])
    with pytest.raises(wa.AuditError, match="has none of these clips"):
        wa.audit(ColourNet(), test[::-1], out="other", **options)


def test_an_overlay_is_a_suspect(scan):
    def item(source):
        frames = cut(source, 0, 48)
        if source % 2:
            frames[:, 3:11, 37:45] = (np.indices((8, 8)).sum(0) // 2 % 2 * 255)[..., None]
        return as_video(frames), CLASSES[source % 2]

    rows = scan([item(source) for source in range(24)]).rows("from suspected_cues where kind = 'overlay'")
    assert [(row["class_name"], row["description"][-9:], row["share_of_class"]) for row in rows] == [
        ("close", "top right", 1)
    ]


def test_split_folders_may_reuse_a_name(clips, tmp_path):
    for split in ("Train", "validation"):
        (tmp_path / split / "open").mkdir(parents=True)
        shutil.copy(clips.path[0], tmp_path / split / "open/1.mp4")
    found = read_every_split("folder", str(tmp_path), None, None).clips
    assert [(clip.clip_id, clip.source_group, clip.metadata["split"]) for clip in found] == [
        ("Train/open/1.mp4", "Train/open/1.mp4", "train"),
        ("validation/open/1.mp4", "validation/open/1.mp4", "val"),
    ]


def test_a_named_dataset_gives_the_splits_that_are_there(clips, tmp_path):
    (tmp_path / "classInd.txt").write_text("1 Open\n")
    for split, name in {"train": "v_Open_g01_c01.avi", "test": "v_Open_g01_c02.avi"}.items():
        (tmp_path / f"{split}list02.txt").write_text(f"Open/{name}\n")
        (tmp_path / "Open").mkdir(exist_ok=True)
        shutil.copy(clips.path[0], tmp_path / "Open" / name)
    assert [clip.metadata["split"] for clip in read_every_split("ucf101", str(tmp_path), None, "2").clips] == [
        "train",
        "test",
    ]
    (tmp_path / "trainlist02.txt").unlink()
    assert read_every_split("ucf101", str(tmp_path), None, "2").notes[0].startswith("The split train2 is left out.")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"encoder": "./nowhere"}, "is not a folder"),
        ({"encoder": "."}, "config.json"),
        ({"masks_per_class": 2}, "not an option of a scan"),
    ],
)
def test_bad_options_are_refused_before_any_work(scan, options, words):
    with pytest.raises(wa.AuditError, match=words):
        scan([(as_video(cut(0, 0)), 0)], **options)
    assert not Path("scan").exists()


@pytest.mark.slow
def test_ray_stores_the_same_scan(scan, scanned, clips):
    assert scan(clips, workers=1).sql("from leaks").clip_id.tolist() == scanned.sql("from leaks").clip_id.tolist()


@pytest.mark.slow
def test_a_run_keeps_the_groups_of_its_scan_until_it_is_told_otherwise(scanned, clips, tmp_path):
    def groups(**options):
        options |= {"class_names": CLASSES, "num_frames": 4, "input_size": 16, "masks_per_class": 0, "skip_cues": True}
        run = wa.audit(ColourNet(), clips, out=tmp_path / "run", split="all", **options)
        return run.sql("from clips").source_group.nunique(), any("The scan" in note for note in run.record.notes)

    scan = shutil.copytree(scanned.folder.location, tmp_path / "scan")
    assert (groups(groups_from=scan), groups()) == ((30, True), (30, True))
    shutil.rmtree(scan)
    with pytest.raises(wa.AuditError, match="--groups-from"):
        groups()
    assert (groups(groups_from=""), groups()) == ((30, False), (30, False))  # the run finds them by itself
