from dataclasses import replace

import numpy as np
import pytest

from testbed.stored_runs import explain_row, make_clips, make_logits, store_run
from testbed.verdict_reference import log_odds, standard_scale
from wherewhen_audit import open_run

NOUNS = ["cup", "door", "pan", "onion"]
ON_THE_MOVER = {"share_on_moving_pixels": 0.9, "moving_pixel_area": 0.1, "centre_x": 0.5, "centre_y": 0.5}
ON_THE_SCENE = ON_THE_MOVER | {"share_on_moving_pixels": 0.2}
IN_A_CORNER = ON_THE_SCENE | {"centre_x": 0.8, "centre_y": 0.2, "staticness": 0.9}


def build(path, *, kind="appearance", masks=None, noun=None, noun_head=False, metadata=None, group=None, missed=()):
    """`wash` is flagged, and three other verbs are motion. The callbacks take a verb and a clip's number within it.

    The model mistakes the `missed` clips of `wash` for `open`. `masks` holds the mask columns of the first clips.
    """
    head = "verb" if noun_head else "action"
    kinds = {"wash": kind, "open": "motion", "close": "motion", "stir": "circular"}
    clips = []
    for position, clip in enumerate(make_clips(dict.fromkeys(kinds, 40), head=head)):
        key = (clip.labels[head], position % 40)
        clips.append(
            replace(
                clip,
                labels=clip.labels | ({"noun": noun(*key)} if noun else {}),
                metadata=metadata(*key) if metadata else {},
                source_group=group(*key) if group else f"video-{position % 8}",
            )
        )
    logits = {head: make_logits(clips, kinds, head=head)}
    for values in logits[head].values():
        values[list(missed), :, 1] += 12
    names = {head: list(kinds)}
    if noun_head:
        names["noun"] = NOUNS
        logits["noun"] = make_logits(clips, dict.fromkeys(NOUNS, "appearance"), head="noun", seed=1)
    folder = store_run(path, clips, names, logits)
    if masks:
        predicted = [{head: int(values["intact"][i].argmax()) for head, values in logits.items()} for i in range(80)]
        folder.commit("explain", [explain_row(clips[i].clip_id, predicted[i], **row) for i, row in enumerate(masks)])
    return folder


def cause(path, **options):
    [row] = open_run(build(path, **options).location).rows("from class_causes")
    assert row["class_name"] == "wash"
    assert 0 <= row["figure"] <= 1
    assert f"{100 * row['figure']:.0f}%" in row["sentence"]
    return row


def onion_when_washing(verb, number):
    return "onion" if verb == "wash" else NOUNS[number % 3]


def any_noun(verb, number):
    return NOUNS[number % 3]


def blue_when_washing(verb, number):
    return "blue" if verb == "wash" else f"k{number % 3}"


@pytest.mark.parametrize("kind", ["appearance", "colour"])
def test_a_verb_that_follows_its_noun_is_object_even_if_the_object_survives_blur(tmp_path, kind):
    row = cause(tmp_path, kind=kind, noun=onion_when_washing, noun_head=True)
    assert (row["cause"], row["basis"], row["top_noun"], row["figure"]) == ("object", "nouns", "onion", 1)


def test_several_nouns_can_give_a_verb_away(tmp_path):
    row = cause(tmp_path, noun=lambda verb, n: ["tap", "sink", "soap"][n % 3] if verb == "wash" else "cup")
    assert (row["cause"], row["figure"]) == ("object", 1)


def test_the_noun_figure_counts_other_source_groups_only(tmp_path):
    # Eight clips of `open`, one in each group, have an onion too: 35 of the 42 onions in other groups are washed.
    row = cause(tmp_path, noun=lambda verb, n: "onion" if verb == "wash" or (verb == "open" and n < 8) else "cup")
    assert row["figure"] == pytest.approx(35 / 42)


def test_a_noun_seen_in_one_group_only_predicts_nothing(tmp_path):
    assert cause(tmp_path, noun=lambda verb, n: f"{verb}-{n % 8}")["cause"] == "unclear"


def test_without_noun_labels_the_models_own_nouns_stand_in(tmp_path):
    folder = build(tmp_path, noun=onion_when_washing, noun_head=True)
    run = open_run(tmp_path)
    clips = [run.clip(clip_id) for clip_id in run.sql("from clips").clip_id]
    folder.write_plan([replace(clip, labels={"verb": clip.labels["verb"]}) for clip in clips])
    assert open_run(tmp_path).rows("select cause, top_noun from class_causes") == [
        {"cause": "object", "top_noun": "onion"}
    ]


@pytest.mark.parametrize("column", ["kitchen", "Participant_ID", "lighting"])
def test_one_source_wins_over_coarse_context(tmp_path, column):
    row = cause(tmp_path, kind="colour", metadata=lambda verb, n: {column: blue_when_washing(verb, n)})
    assert (row["cause"], row["source_column"], row["source_value"], row["figure"]) == ("source", column, "blue", 1)


def test_a_named_source_counts_even_if_every_class_has_its_own(tmp_path):
    assert cause(tmp_path, kind="colour", metadata=lambda verb, n: {"kitchen": f"{verb} room"})["cause"] == "source"


def test_a_source_group_can_be_the_source(tmp_path):
    row = cause(tmp_path, kind="colour", group=lambda verb, n: "P01" if verb == "wash" and n >= 10 else f"other-{n}")
    assert (row["cause"], row["source_value"], row["figure"]) == ("source", "P01", 0.75)


@pytest.mark.parametrize(
    "metadata",
    [
        lambda verb, n: {"class_id": str(hash(verb))},
        lambda verb, n: {"narration": f"{verb} the {'cup' if n < 35 else 'pan'}"},
        lambda verb, n: {"category": "cleaning" if verb == "wash" else "other"},
        lambda verb, n: {"kitchen": "blue" if verb == "wash" or n < 30 else "red"},
        lambda verb, n: {"kitchen": "" if verb == "wash" else "red"},
    ],
    ids=["class id", "narration", "category", "common to all classes", "blank"],
)
def test_these_columns_are_no_source(tmp_path, metadata):
    assert cause(tmp_path, kind="colour", metadata=metadata)["cause"] == "coarse_context"


@pytest.mark.parametrize(
    ("kind", "mask", "expected"),
    [
        ("appearance", IN_A_CORNER, "fixed_region"),
        ("appearance", ON_THE_SCENE, "fixed_region"),
        ("appearance", ON_THE_MOVER, "object"),
        ("appearance", ON_THE_MOVER | {"moving_pixel_area": 0.95}, "unclear"),  # the camera moves
        ("appearance", ON_THE_SCENE | {"moving_pixel_area": 0.0}, "unclear"),  # nothing does
        ("colour", IN_A_CORNER, "fixed_region"),  # a bright logo
        ("colour", ON_THE_MOVER, "coarse_context"),
        ("colour", ON_THE_SCENE, "coarse_context"),
        ("colour", IN_A_CORNER | {"visible_area": 0.0}, "coarse_context"),  # an empty mask has no place
    ],
)
def test_with_one_head_the_masks_and_the_blurred_still_decide(tmp_path, kind, mask, expected):
    assert cause(tmp_path, kind=kind, masks=[mask] * 5)["cause"] == expected


def test_the_sentence_says_where_the_region_is(tmp_path):
    assert "in 5 clips they gather towards the top right" in cause(tmp_path, masks=[IN_A_CORNER] * 5)["sentence"]


def test_masks_that_scatter_do_not_mark_a_place(tmp_path):
    masks = [IN_A_CORNER | {"centre_x": x, "centre_y": y} for x, y in [(0.9, 0.1), (0.9, 0.9), (0.2, 0.1)]]
    assert cause(tmp_path, kind="colour", masks=masks)["cause"] == "coarse_context"


def test_a_place_that_other_classes_share_is_no_cause(tmp_path):
    hands = {"centre_x": 0.5, "centre_y": 0.8, "moving_pixel_area": 0.95, "share_on_moving_pixels": 0.99}
    assert cause(tmp_path, kind="colour", masks=[hands] * 45)["cause"] == "coarse_context"


def test_with_a_noun_head_a_mask_on_the_object_is_no_evidence(tmp_path):
    assert cause(tmp_path, noun=any_noun, noun_head=True, masks=[ON_THE_MOVER] * 5)["cause"] == "unclear"


@pytest.mark.parametrize(("usual_share", "expected"), [(0.9, "fixed_region"), (0.65, "unclear")])
def test_with_a_noun_head_a_mask_that_strays_more_than_in_other_classes_is_evidence(tmp_path, usual_share, expected):
    masks = [ON_THE_MOVER | {"share_on_moving_pixels": share} for share in [0.6] * 40 + [usual_share] * 5]
    assert cause(tmp_path, noun=any_noun, noun_head=True, masks=masks)["cause"] == expected


def test_without_masks_fine_detail_is_unclear_and_names_the_remedy(tmp_path):
    row = cause(tmp_path)
    assert (row["cause"], row["mask_clips"]) == ("unclear", 0)
    assert "--masks-per-class" in row["sentence"]


def test_misclassified_clips_are_no_evidence(tmp_path):
    row = cause(tmp_path, masks=[IN_A_CORNER] * 5 + [ON_THE_MOVER] * 2, missed=range(5))
    assert (row["cause"], row["clips"], row["mask_clips"]) == ("object", 35, 2)
    assert row["figure"] == pytest.approx(0.9)


def test_users_text_stays_text(tmp_path):
    awkward = "{0} 100% 'é' \"x\""
    row = cause(tmp_path, metadata=lambda verb, n: {"kitchen": awkward if verb == "wash" else "plain"})
    assert awkward in row["sentence"]


def test_only_flagged_classes_have_a_cause(tmp_path):
    build(tmp_path / "flagged", noun=onion_when_washing, noun_head=True)
    assert open_run(tmp_path / "flagged", excuse=["wash"]).sql("from class_causes").empty
    build(tmp_path / "motion", kind="motion")
    assert open_run(tmp_path / "motion").sql("from class_causes").empty
    store_run(tmp_path / "begun", make_clips({"wash": 3}), {"action": ["wash", "open"]})
    assert open_run(tmp_path / "begun").sql("from class_causes").empty


@pytest.mark.parametrize(("kept_logits", "noise", "limit"), [(6.0, 2.5, "precision"), (2.0, 0.05, "margin")])
def test_the_blur_figure_equals_a_numpy_computation(tmp_path, kept_logits, noise, limit):
    kinds = {"wash": "appearance", "open": "motion", "close": "motion"}
    clips = make_clips(dict.fromkeys(kinds, 40))
    logits = make_logits(clips, kinds)
    logits["blurred_still"] = np.random.default_rng(0).normal(0, noise, (120, 1, 3))
    logits["blurred_still"][:40, :, 0] += kept_logits
    for values in logits.values():
        values[:4, :, 1] += 12  # four clips of `wash` are missed
    store_run(tmp_path, clips, {"action": list(kinds)}, {"action": logits})

    def gain_and_margin(probe):
        score = log_odds(logits[probe], 0, standard_scale(logits["intact"]))
        precision = np.mean([(score[:40] >= own).sum() / (score >= own).sum() for own in score[4:40]])
        return precision - 1 / 3, score[4:40].mean() - score[40:].mean()

    (gain, margin), (intact_gain, intact_margin) = gain_and_margin("blurred_still"), gain_and_margin("intact")
    shares = {"precision": gain / intact_gain, "margin": margin / min(0.6 * intact_margin, 5)}
    [row] = open_run(tmp_path).rows("from class_causes")
    assert min(shares, key=shares.get) == limit
    assert row["blur_survival"] == pytest.approx(shares[limit], abs=1e-5)
    assert row["blur_survival"] < 0.99
