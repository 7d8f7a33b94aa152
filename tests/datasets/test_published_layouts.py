"""Each published dataset, in miniature, as its download leaves it."""

import json
from pathlib import Path

import pytest

from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.families.published import PUBLISHED


def labels(dataset):
    return {clip.clip_id: clip.labels.get("action") for clip in dataset.clips}


def test_egtea(tmp_path, write):
    write("action_annotation/action_idx.txt", "Inspect/Read recipe 1\nTurn on faucet 2\nPour oil,pan 3\n")
    write("action_annotation/verb_idx.txt", "Inspect/Read 1\nPour 2\nTurn on 3\n")
    write("action_annotation/noun_idx.txt", "recipe 1\nfaucet 2\npan 3\noil 4\n")
    name = "P04-R06-GreekSalad-682170-683940-F016368-F016419"
    write("action_annotation/test_split2.txt", f"{name} 3 2 4 3\r\n")
    path = write(f"cropped_clips/P04-R06-GreekSalad/{name}.mp4")
    dataset = read_dataset("egtea", tmp_path, split="test_split2")
    (clip,) = dataset.clips
    assert (dataset.split, clip.path, clip.source_group, clip.start_seconds) == (
        "test2",
        str(path),
        "P04-R06-GreekSalad",
        None,
    )
    assert clip.labels == {"action": "Pour oil,pan", "verb": "Pour", "noun": "oil"}
    assert clip.metadata == {"participant": "P04", "recipe": "GreekSalad", "all_nouns": "oil, pan"}
    assert list(dataset.action_parts.values()) == [("Inspect/Read", "recipe"), ("Turn on", "faucet"), ("Pour", "oil")]
    write("action_annotation/test_split1.txt", f"{name} 0 2 4\n")
    with pytest.raises(AuditError, match="line 1: the class id 0 is not among the 3"):
        read_dataset("egtea", tmp_path)


@pytest.mark.parametrize("prefix", ["labels/", "something-something-v2-"])
def test_ssv2(tmp_path, write, prefix):
    write(f"{prefix}labels.json", '{"Putting something, then something": "1", "Holding something": "0"}')
    entry = {"id": "7", "template": "Putting [something], then [something]", "label": "x", "placeholders": ["a", "b"]}
    write(f"{prefix}validation.json", json.dumps([entry, entry | {"id": "8"}, entry | {"id": "9"}]))
    write(f"{prefix}test.json", '[{"id": "7"}]')
    video, frame = write("20bn-something-something-v2/7.webm"), write("frames/8/000001.jpg")
    dataset = read_dataset("ssv2", tmp_path, split="val")
    assert dataset.class_names == {"action": ["Holding something", "Putting something, then something"]}
    assert [clip.path for clip in dataset.clips[:2]] == [str(video), str(frame.parent)]
    assert (labels(dataset)["7"], dataset.absent_clip_ids) == ("Putting something, then something", {"9"})
    assert dataset.clips[0].metadata == {"caption": "x", "placeholders": "a, b"}
    assert dataset.default_model in PUBLISHED
    assert labels(read_dataset("ssv2", video.parent, split="test")) == {"7": None}
    write("labels/test-answers.csv", "7;Holding something\n")
    assert labels(read_dataset("ssv2", tmp_path, split="test")) == {"7": "Holding something"}


def test_kinetics(tmp_path, write):
    rows = ['"zumba",-3B32lodo_M,59.0,69,val', "air drumming,aaaaaaaaaaa,0,10,val", "zumba,bbbbbbbbbbb,5,15,val"]
    write("annotations/val.csv", "\n".join(["label,youtube_id,time_start,time_end,split", *rows]))
    write("val/-3B32lodo_M_000059_000069.mp4")
    expected = [
        write("replacement/replacement_for_corrupted_k400/-3B32lodo_M_000059_000069.mp4"),
        write("videos/val/air_drumming/aaaaaaaaaaa.mkv"),
        write("images/zumba/bbbbbbbbbbb_5/img_00001.jpg").parent,
    ]
    dataset = read_dataset("kinetics", tmp_path)
    assert [Path(clip.path) for clip in dataset.clips] == expected
    assert (dataset.clips[0].clip_id, dataset.clips[0].start_seconds) == ("-3B32lodo_M_000059_000069", None)
    assert dataset.class_names == {"action": ["air drumming", "zumba"]}
    assert dataset.default_model in PUBLISHED
    write("label_map_k400.txt", "abseiling\nair drumming\nzumba\n")
    assert read_dataset("kinetics", tmp_path).class_names == {"action": ["abseiling", "air drumming", "zumba"]}


def test_ucf101(tmp_path, write):
    write("ucfTrainTestlist/classInd.txt", "1 HandstandPushups\r\n2 JumpingJack\r\n3 JumpRope\r\n")
    name = "HandstandPushups/v_HandStandPushups_g01_c02.avi"
    write("ucfTrainTestlist/testlist01.txt", f"{name}\r\n")
    train = write("ucfTrainTestlist/trainlist03.txt", f"{name} 1\r\n")
    write(f"UCF-101/{name}")
    dataset = read_dataset("ucf101", tmp_path / "UCF-101")
    assert dataset.class_names == {"action": ["HandstandPushups", "JumpingJack", "JumpRope"]}
    assert (labels(dataset), dataset.clips[0].source_group) == ({name: "HandstandPushups"}, "HandStandPushups_g01")
    assert read_dataset("ucf101", tmp_path, train).split == read_dataset("ucf101", tmp_path, None, "train3").split
    with pytest.raises(AuditError, match=r"needs testlist02\.txt.*crcv"):
        read_dataset("ucf101", tmp_path, split="2")


def test_hmdb51(tmp_path, write):
    names = [f"Tips_(1)!_[x]_golf_f_nm_np1_fr_med_{index}.avi" for index in range(3)]
    write("testTrainMulti_7030_splits/golf_test_split1.txt", "".join(f"{n} {flag} \n" for flag, n in enumerate(names)))
    write("testTrainMulti_7030_splits/brush_hair_test_split1.txt", "other.avi 2 \n")
    for name in names:
        write(f"golf/{name}")
    dataset = read_dataset("hmdb51", tmp_path)
    assert labels(dataset) == {"brush_hair/other.avi": "brush_hair", f"golf/{names[2]}": "golf"}
    assert (dataset.clips[1].source_group, dataset.clips[1].metadata["viewpoint"]) == ("Tips_(1)!_[x]", "fr")
    assert labels(read_dataset("hmdb51", tmp_path, split="train")) == {f"golf/{names[1]}": "golf"}


@pytest.mark.parametrize("name", ["egtea", "ssv2", "kinetics", "ucf101", "hmdb51"])
def test_with_nothing_there_it_says_where_to_get_it(tmp_path, name):
    for root in (None, tmp_path, tmp_path / "absent"):
        with pytest.raises(AuditError, match="https://"):
            read_dataset(name, root)


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(AuditError, match="Did you mean ucf101"):
        read_dataset("ucf-101")
