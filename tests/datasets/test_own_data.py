"""`folder`, `manifest` and `filelist`."""

import os

import pytest

from testbed.videos import frame_numbers, write_numbered_frames
from wherewhen_audit.datasets import limits
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.model_card import Sampling

MANIFEST = "path,verb,noun,start,stop,camera\nkitchen/é.mp4,open,jar,1.5,00:01:02.25,head\nkitchen/b.mp4,cut,pâté,,,\n"


def test_folder_finds_videos_and_frame_folders_and_nothing_else(tmp_path, write):
    clip_files = ["open/v_Open_g01_c01.avi", "open/v_Open_g01_c02.avi", "open/day 2/A.MP4"]
    strays = ["open/._A.MP4", "open/Thumbs.db", "open/1.jpg", "open/2.jpg", ".trash/a.mp4", "__MACOSX/open/a.mp4"]
    for name in [*clip_files, *strays, "notes/read.txt", "loose.mp4", "cut/take/1.jpg", "cut/take/2.jpg"]:
        write(name)
    dataset = read_dataset("folder", tmp_path)
    assert [(clip.clip_id, clip.labels["action"], clip.source_group) for clip in dataset.clips] == [
        ("cut/take", "cut", "cut/take"),
        ("open/day 2/A.MP4", "open", "open/day 2/A.MP4"),
        ("open/v_Open_g01_c01.avi", "open", "Open_g01"),
        ("open/v_Open_g01_c02.avi", "open", "Open_g01"),
    ]
    assert dataset.class_names == {"action": ["cut", "open"]}
    assert "in no class's folder (1)" in dataset.notes[0]


def test_folder_with_splits_or_without_classes(tmp_path, write):
    write("train/open/a.mp4")
    write("val/open/b.mp4")
    write("test/c.mp4")
    for split, clip_id in {None: "open/b.mp4", "train": "open/a.mp4"}.items():
        assert [clip.clip_id for clip in read_dataset("folder", tmp_path, split=split).clips] == [clip_id]
    assert "verdicts need labels" in read_dataset("folder", tmp_path / "val/open").notes[0]


def test_folder_names_a_file_name_that_cannot_be_stored(tmp_path, write):
    write(os.fsdecode(b"open/caf\xe9.mp4"))
    write("open/cafe.mp4")
    dataset = read_dataset("folder", tmp_path)
    assert (len(dataset.clips), dataset.absent_clip_ids) == (2, {"open/caf\\udce9.mp4"})
    assert "open/caf" in dataset.notes[0]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (MANIFEST, "utf-8"),
        (MANIFEST.replace("\n", "\r\n"), "utf-8-sig"),
        (MANIFEST.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        ("sep=;\n" + MANIFEST.replace(",", ";").replace("1.5", "1,5").replace("/", "\\"), "utf-8"),
        ("My clips,,\n\n" + MANIFEST.replace("\n", ",\r,,,\r").replace("path,verb", '"Path", VERB '), "utf-8"),
        (MANIFEST.replace("00:01:02.25", "01:02.25").replace("pâté", "pa\u0302te\u0301\u00a0"), "utf-8"),
    ],
)
def test_manifest_however_it_was_saved(tmp_path, write, text, encoding):
    write("kitchen/é.mp4")
    dataset = read_dataset("manifest", annotations=write("clips.csv", text, encoding))
    first, second = f"{tmp_path}/kitchen/é.mp4", f"{tmp_path}/kitchen/b.mp4"
    labels, metadata = {"verb": "open", "noun": "jar"}, {"camera": "head"}
    assert dataset.clips == [
        Clip("kitchen/é.mp4@1.5-62.25", first, "kitchen/é.mp4", labels, 1.5, 62.25, metadata=metadata),
        Clip("kitchen/b.mp4", second, "kitchen/b.mp4", {"verb": "cut", "noun": "pâté"}, metadata={"camera": ""}),
    ]
    assert dataset.class_names == {"verb": ["cut", "open"], "noun": ["jar", "pâté"]}
    assert dataset.absent_clip_ids == {"kitchen/b.mp4"}


def test_manifest_ids_groups_splits_and_action_parts(tmp_path, write):
    video = write("elsewhere/a.mp4")
    rows = [f"007,{video},g,Open jar,open,jar,Val", f"008,{video},g,Cut jar,cut,jar,train"]
    write("data/list.csv", "\n".join(["clip_id,path,group,label,verb,noun,split", *rows]))
    dataset = read_dataset("manifest", tmp_path / "data", split="val")
    assert [(clip.clip_id, clip.path, clip.source_group) for clip in dataset.clips] == [("007", str(video), "g")]
    assert dataset.action_parts == {"Open jar": ("open", "jar")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header row with a `path` column"),
        ("film,label\na.mp4,open", "It starts with 'film,label'.* rename"),
        ("path,label\n", "lists no clips"),
        ("path,label\na.mp4,é", 'line 2: .* "CSV UTF-8"'),
        ("path,label\na\0/a.mp4,open", "NUL"),
        ("PK\x03\x04", "workbook"),
        ("path,label,Label\na.mp4,x,y", "two columns named `label`"),
        ("path,label\na.mp4,put, then take", "line 2 has 3 cells"),
        ('path,label\na.mp4,"open\nb.mp4,cut', "line 2: a quotation mark"),
        ("path,label\n\n,open", "line 3 has no path"),
        ("path,label\na.mp4,x\na.mp4,y", "'a.mp4' has the label"),
        ("path,start,stop\na.mp4,5,5", r"stop \(5\) must be later"),
        ("path,start,stop\na.mp4,-1,5", "line 2, start: '-1' is not a time"),
        ("path,start,stop\na.mp4,0,nan", "'nan' is not a time"),
        ('path,start,stop\na.mp4,0,"1,234"', "ambiguous"),
        ("path,start_frame\na.mp4,0\na.mp4,90", "other values of start_frame"),
        ("path,label,action\na.mp4,0,x\nb.mp4,0,x\nc.mp4,1,y\nd.mp4,1,y\ne.mp4,0,y", "line 6: `label` and `action`"),
        ("path,label,action\na.mp4,0,x\nb.mp4,1,y\nTotal,1,", "line 4: `label` and `action`"),
        ("path,label\nb.mp4,open", "Give --root"),
    ],
)
def test_manifest_errors_name_the_file_and_the_cause(write, text, message):
    write("a.mp4")
    with pytest.raises(AuditError, match=message) as raised:
        read_dataset("manifest", annotations=write("clips.csv", text, "cp1252"))
    assert "clips.csv" in str(raised.value)


@pytest.mark.parametrize(
    "times", ["start_frame,end_frame", "youtube_id,time_start", "From,To", "tmin,tmax", "first_frame,last_frame"]
)
def test_manifest_points_out_columns_that_it_does_not_use(write, times):
    write("a.mp4")
    dataset = read_dataset("manifest", annotations=write("clips.csv", f"path,kind,{times},start\na.mp4,open,3,9"))
    assert dataset.clips[0].start_seconds is None
    assert times.lower().split(",")[1] in dataset.notes[0].partition("not used:")[2]
    assert "`label`" in dataset.notes[1]


@pytest.mark.parametrize(
    "text",
    [
        "video_path,class,start_time,end_time,subset\na.mp4,open,1.5,4,Validation",
        "Video\n\nFile Name;Class Name;Start (s);End (s);Set\na.mp4;open;1,5;4;valid",
        "videoPath,labelName,startMs,endMs,Split\na.mp4,open,1500,4000,VAL",
        "# video, label and split of each clip\npath,label,start_s,duration_s,split\na.mp4,open,1.5,2.5,val",
        "video,label,action,begin,duration,partition\na.mp4,7.0,open,1.5,2.5,val",
    ],
)
def test_manifest_columns_under_their_usual_names(write, text):
    write("a.mp4")
    [clip] = read_dataset("manifest", annotations=write("clips.csv", text), split="val").clips
    assert (clip.clip_id, clip.labels, clip.start_seconds, clip.stop_seconds) == (
        "a.mp4@1.5-4",
        {"action": "open"},
        1.5,
        4,
    )


def test_columns_that_only_have_such_names_stay_metadata(write):
    write("a.mp4")
    rows = [
        f"{name}.mp4,{n},{kind},2024-03-04 10:00,prep" for n, (name, kind) in enumerate(zip("abc", "xyy", strict=True))
    ]
    dataset = read_dataset("manifest", write("m.csv", "\n".join(["path,label,category,start_time,phase", *rows])))
    assert [(clip.clip_id, clip.labels["action"]) for clip in dataset.clips] == [
        ("a.mp4", "0"),
        ("b.mp4", "1"),
        ("c.mp4", "2"),
    ]
    assert dataset.clips[0].metadata == {"category": "x", "start_time": "2024-03-04 10:00", "phase": "prep"}


def test_a_split_folder_in_another_spelling(tmp_path, write):
    write("Training/open/a.mp4")
    write("Validation/open/b.mp4")
    assert [clip.clip_id for clip in read_dataset("folder", tmp_path, split="val").clips] == ["open/b.mp4"]


@pytest.mark.parametrize("text", ["0\t2\ta b.mp4\r\n", "0 2.0 a b.mp4", "2,a b.mp4", '"a b.mp4";"2.0";\n;;'])
def test_file_list_in_other_layouts(write, text):
    write("a b.mp4")
    [clip] = read_dataset("filelist", annotations=write("val.txt", text)).clips
    assert (clip.clip_id, clip.labels) == ("a b.mp4", {"action": "2"})


def test_a_number_that_begins_a_file_name_is_no_label(write):
    write("3 cats.mp4")
    [clip] = read_dataset("filelist", annotations=write("val.txt", "3 cats.mp4")).clips
    assert (clip.clip_id, clip.labels) == ("3 cats.mp4", {})


@pytest.mark.parametrize("numbers", [range(8), range(1001, 1009), range(0, 40, 5)])
def test_a_file_list_counts_from_the_folders_first_frame(tmp_path, write, numbers):
    write_numbered_frames(tmp_path / "one", range(8), name="{}.png")
    for picture, number in zip(sorted((tmp_path / "one").iterdir()), numbers, strict=True):
        picture.rename(picture.with_name(f"img_{number}.png"))
    [clip] = read_dataset("filelist", annotations=write("val.txt", "one 8 0")).clips
    assert frame_numbers(decode_clip(clip, Sampling(8, 48, 48)).frames) == list(range(8))


def test_frame_folders_with_no_classes_are_unlabelled(tmp_path):
    write_numbered_frames(tmp_path / "one", range(4))
    assert [(clip.clip_id, clip.labels) for clip in read_dataset("folder", tmp_path).clips] == [("one", {})]


def test_kinetics_600_as_its_scripts_leave_it(tmp_path, write):
    header = "label,youtube_id,time_start,time_end,split\n"
    write("annotations/val.txt", f"{header}air drumming,aaaaaaaaaaa,1,11,val\nyoga,bbbbbbbbbbb,0,10,val")
    write("annotations/val.csv", f"{header}yoga,bbbbbbbbbbb,0,10,val")
    write("val/air drumming/aaaaaaaaaaa_000001_000011.mp4")
    dataset = read_dataset("kinetics", tmp_path)
    assert (len(dataset.clips), dataset.absent_clip_ids) == (2, {"bbbbbbbbbbb_000000_000010"})


def test_a_changed_label_changes_the_hash_and_row_order_does_not(write):
    write("a.mp4")
    texts = ["a.mp4,x\nb.mp4,y", "b.mp4,y\na.mp4,x", "a.mp4,x\nb.mp4,x"]
    hashes = [read_dataset("manifest", write("m.csv", f"path,label\n{text}")).annotations_sha256 for text in texts]
    assert hashes[0] == hashes[1] != hashes[2]


def test_too_many_rows_are_refused_before_they_are_read(write):
    manifest = write("clips.csv", "path,label\n" + "a.mp4,x\n" * (limits.MAX_CLIPS + 1))
    with pytest.raises(AuditError, match="limit of 1,000,000 clips"):
        read_dataset("manifest", manifest)


def test_file_list_of_videos(write):
    write("my clips/take 2.mp4")
    dataset = read_dataset("filelist", annotations=write("val.txt", "my clips/take 2.mp4 2\r\nb.mp4\t-1\r\nc.mp4\r\n"))
    labels = {clip.clip_id: clip.labels for clip in dataset.clips}
    assert labels == {"my clips/take 2.mp4": {"action": "2"}, "b.mp4": {}, "c.mp4": {}}
    assert (dataset.class_names, dataset.absent_clip_ids) == ({"action": ["0", "1", "2"]}, {"b.mp4", "c.mp4"})


@pytest.mark.parametrize(("row", "expected"), [("74225 8 3", [2, 4, 6, 8]), ("74225 10 4 3", [11, 12, 13, 14])])
def test_file_list_of_frames(tmp_path, write, row, expected):
    write_numbered_frames(tmp_path / "frames/74225", range(1, 17), name="img_{:05d}.jpg")
    (clip,) = read_dataset("filelist", tmp_path / "frames", write("val.txt", row)).clips
    assert (clip.labels, frame_numbers(decode_clip(clip, Sampling(4, 48, 48)).frames)) == ({"action": "3"}, expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.mp4 1 2", "only one label"),
        ("a 9 1\nb 9 1 2", "only one label"),
        ("a.mp4 open", "then a class id"),
        ("0,a.mp4\n1,b.mp4\n2,c.mp4", "counts the rows"),
    ],
)
def test_file_list_errors(write, text, message):
    with pytest.raises(AuditError, match=message):
        read_dataset("filelist", annotations=write("val.txt", text))
