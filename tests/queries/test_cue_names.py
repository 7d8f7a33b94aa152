"""The nouns and the sources after which `shortcuts` names an object or a scene."""

from dataclasses import replace

import pytest

from testbed.stored_runs import make_clips, make_logits, store_run
from wherewhen_audit import open_run

NOUNS = ["cup", "door", "pan", "onion"]
KINDS = {"wash": "appearance", "open": "motion", "close": "motion", "stir": "circular"}


def of_wash(path, view, *, noun=None, metadata=None, group=None):
    """The callbacks take a verb and a clip's number within it."""
    clips = []
    for position, clip in enumerate(make_clips(dict.fromkeys(KINDS, 40))):
        key = (clip.labels["action"], position % 40)
        clips.append(
            replace(
                clip,
                labels=clip.labels | ({"noun": noun(*key)} if noun else {}),
                metadata=metadata(*key) if metadata else {},
                source_group=group(*key) if group else f"video-{position % 8}",
            )
        )
    store_run(path, clips, {"action": list(KINDS)}, {"action": make_logits(clips, KINDS)})
    [row] = open_run(path).rows(f"from {view} where class_name = 'wash'")
    return row


@pytest.mark.parametrize(
    ("noun", "precision"),
    [
        (lambda verb, n: "onion" if verb == "wash" else NOUNS[n % 3], 1),
        (lambda verb, n: ["tap", "sink", "soap"][n % 3] if verb == "wash" else "cup", 1),
        (lambda verb, n: "onion" if verb == "wash" or (verb == "open" and n < 8) else "cup", 35 / 42),
        (lambda verb, n: f"{verb}-{n % 8}", 1 / 4),  # each is seen in one recording, and so predicts nothing
    ],
)
def test_how_well_its_nouns_pick_out_a_class(tmp_path, noun, precision):
    assert of_wash(tmp_path, "class_nouns", noun=noun)["noun_precision"] == pytest.approx(precision)


@pytest.mark.parametrize("column", ["kitchen", "participant_id", "place"])
def test_a_source_is_a_column_that_cuts_across_the_classes(tmp_path, column):
    row = of_wash(
        tmp_path, "class_sources", metadata=lambda verb, n: {column: "blue" if verb == "wash" else f"k{n % 3}"}
    )
    assert (row["source_column"], row["source_value"], row["source_share"]) == (column, "blue", 1)


def test_a_source_group_is_a_source(tmp_path):
    row = of_wash(tmp_path, "class_sources", group=lambda verb, n: "P01" if verb == "wash" and n >= 10 else f"g{n}")
    assert (row["source_value"], row["source_share"]) == ("P01", 0.75)


@pytest.mark.parametrize(("column", "found"), [("kitchen", "kitchen"), ("narration", "source_group")])
def test_a_column_that_restates_the_label_counts_only_if_it_is_named_like_a_source(tmp_path, column, found):
    assert of_wash(tmp_path, "class_sources", metadata=lambda verb, n: {column: verb})["source_column"] == found
