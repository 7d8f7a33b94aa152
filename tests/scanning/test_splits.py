"""Which splits are compared, what a scan of a part says, and when new splits are refused."""

from collections import Counter
from pathlib import Path

import pytest

from tests.scanning.test_scan import command, cut
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.queries.resplit import dealt


def items(cuts, group=str):
    return [(as_video(cut(source, number)), source % 2, group(source)) for source, number in cuts]


def firsts(*sources):
    return [(source, 0) for source in range(*sources)]


@pytest.mark.parametrize(("relative", "group", "basis"), [((16, 1), "other", "look"), ((30, 0), "16", "group")])
def test_a_test_clip_with_a_relative_in_val_has_leaked(scan, relative, group, basis):
    test = items(firsts(20, 24)) + items([relative], lambda _: group)
    run = scan({"test": test, "validation": items(firsts(16, 20)), "train": items(firsts(16))})
    [pair] = run.rows("select split, label, other_split, other_label, basis from leak_pairs")
    assert list(pair.values()) == ["test", "0", "val", "0", basis]
    assert run.sql("from split_pairs").iloc[:, :4].to_numpy().tolist() == [
        ["val", "train", 4, 0],
        ["test", "train", 5, 0],
        ["test", "val", 5, 1],
    ]
    assert run.rows("from leaks") == []
    assert "1 of 9 held-out clips has a likely relative in another split" in command(
        "report", "scan", "--fail-on-leaks", exit_code=1
    )


def test_a_scan_of_a_part_does_not_read_as_clean(scan):
    scan({"train": items(firsts(12)), "test": items(firsts(12, 24))}, limit=12)
    page = Path("scan/report.html").read_text()
    assert "<h1>Only 12 of 24 clips were scanned. None of them has leaked, but the others may have</h1>" in page
    assert "without --limit" in page


@pytest.mark.parametrize(
    ("in_one_group", "exit_code", "words"),
    [
        (12, 2, ["leaves a clip for test", "the largest, ann, has 12"]),
        (
            11,
            0,
            ["11 train, 1 test", "test has 8% of the clips, and should have 33%", "test has no clip of 1 class (0)"],
        ),
    ],
)
def test_an_empty_split_is_refused_and_a_lopsided_one_is_named(scan, in_one_group, exit_code, words):
    clips = items(firsts(12), lambda source: "ann" if source < in_one_group else "bo")
    scan({"train": clips[:8], "test": clips[8:]})
    printed = command("split", "scan", "--out", "clean.csv", exit_code=exit_code)
    assert [one for one in words if one not in printed] == []
    assert Path("clean.csv").exists() == (exit_code == 0)


@pytest.mark.parametrize("groups_a_class", [1, 3, 4, 20])
@pytest.mark.parametrize("shares", [(0.8, 0.1, 0.1), (0.5, 0.5)])
def test_many_small_classes_still_fill_every_split_and_large_ones_are_balanced(groups_a_class, shares):
    groups = {f"{name} {number}": Counter({str(name): 1}) for number in range(groups_a_class) for name in range(50)}
    splits = dealt(groups, dict(enumerate(shares)))
    sizes, of_one = Counter(splits.values()), Counter(splits[f"7 {number}"] for number in range(groups_a_class))
    for split, share in enumerate(shares):
        assert sizes[split] == pytest.approx(share * len(groups), abs=1)
        assert of_one[split] == pytest.approx(share * groups_a_class, abs=1)
