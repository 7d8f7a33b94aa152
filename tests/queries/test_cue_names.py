"""The sources after which `shortcuts` names a scene."""

from dataclasses import replace

import pytest

from testbed.stored_runs import make_clips, make_logits, store_run
from wherewhen_audit import open_run

KINDS = {"wash": "appearance", "open": "motion", "close": "motion", "stir": "circular"}


def of_wash(path, view, *, metadata=None, group=None):
    """The callbacks take a verb and a clip's number within it."""
    clips = []
    for position, clip in enumerate(make_clips(dict.fromkeys(KINDS, 40))):
        key = (clip.labels["action"], position % 40)
        clips.append(
            replace(
                clip,
                metadata=metadata(*key) if metadata else {},
                source_group=group(*key) if group else f"video-{position % 8}",
            )
        )
    store_run(path, clips, {"action": list(KINDS)}, {"action": make_logits(clips, KINDS)})
    [row] = open_run(path).rows(f"from {view} where class_name = 'wash'")
    return row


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
