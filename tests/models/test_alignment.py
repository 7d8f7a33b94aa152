import pytest
import torch
from torch import nn

from tests.models.published_files import MitTsm, random_clips, save_mit
from wherewhen_audit import AuditError, load_model
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.models.adapter import Adapter, InputForm, OutputForm
from wherewhen_audit.models.alignment import align
from wherewhen_audit.models.speedups.tuning import TunedModel
from wherewhen_audit.schemas.model_card import ModelCard, Sampling

PAIRS = [{"verb": "open", "noun": "door"}, {"verb": "pick up", "noun": "tin can"}, {"verb": "open", "noun": "jar"}]


def dataset_of(labels, name="folder", **fields):
    rows = [{"action": label} if isinstance(label, str) else label for label in labels]
    names = {head: sorted({row[head] for row in rows}) for head in rows[0]}
    clips = [Clip(f"clip{number}", "", "", row) for number, row in enumerate(rows)]
    return ClipSet(name, None, "", clips, fields.pop("class_names", names), "", **fields)


def card_of(trained_on=None, **heads):
    """Each head is its names, or only their number."""
    names = {head: value for head, value in heads.items() if isinstance(value, list)}
    counts = {head: len(names[head]) if head in names else value for head, value in heads.items()}
    return ModelCard("model.pth", "user", "", Sampling(8, 32, 32), counts, names, trained_on)


def labels_of(alignment, head="action"):
    return [clip.labels.get(head) for clip in alignment.clips]


@pytest.mark.parametrize(
    ("labels", "names", "expected"),
    [
        (["JumpRope", "JumpingJack"], ["JumpingJack", "Other", "JumpRope"], ["JumpRope", "JumpingJack"]),
        (["HandStandPushups"], ["Lunges", "HandstandPushups"], ["HandstandPushups"]),
        (["passing_football_in_game"], ["x", "passing football (in game)"], ["passing football (in game)"]),
        (["Holding something"], ["Holding [something]", "y"], ["Holding [something]"]),
        (["C", "C++"], ["C++", "C#", "C"], ["C", "C++"]),
        (["0", "2"], ["sit", "stand", "walk"], ["sit", "walk"]),
        (["1", "3"], ["sit", "stand", "walk"], ["sit", "walk"]),
        (["007", "8"], ["8", "7"], ["7", "8"]),
    ],
)
def test_labels_meet_outputs_by_name(labels, names, expected):
    alignment = align(dataset_of(labels), card_of(action=names))
    assert labels_of(alignment) == expected
    assert alignment.class_names == {"action": names}


@pytest.mark.parametrize(
    ("dataset", "card", "message"),
    [
        (dataset_of(["sit", "stnad"]), card_of(action=["sit", "stand"]), r"'stnad' \(the model has 'stand'\)"),
        (dataset_of(["c"]), card_of(action=["C++", "C#"]), "not among the model's classes"),
        (dataset_of(["a", "b"]), card_of(action=3), "3 action outputs without names.*2 action classes.*--classes"),
        (dataset_of(["1", "2"]), card_of(action=4), "from 0 or from 1"),
        (dataset_of(["1", "4"], "filelist"), card_of(action=4), "only 4 outputs"),
        (dataset_of(["a", "b"], "ssv2"), card_of(("ssv1", "train"), action=2), "trained on ssv1"),
        (dataset_of(PAIRS), card_of(action=9), "9 action outputs, but the dataset has 2 verb classes and 3 noun"),
    ],
)
def test_classes_that_cannot_be_matched_are_refused(dataset, card, message):
    with pytest.raises(AuditError, match=message):
        align(dataset, card)


def test_a_model_without_names_takes_the_order_of_the_dataset():
    published = dataset_of(["JumpRope"], "ucf101", class_names={"action": ["JumpingJack", "JumpRope"]})
    alignment = align(published, card_of(action=2))
    assert (alignment.class_names, alignment.notes) == ({"action": ["JumpingJack", "JumpRope"]}, [])
    assert "Assuming that they are in the order a, b" in align(dataset_of(["b", "a"]), card_of(action=2)).notes[0]


def test_numbered_classes_are_in_numeric_order():
    numbers = [str(number) for number in range(12)]
    assert align(dataset_of(numbers), card_of(action=12)).class_names == {"action": numbers}
    assert labels_of(align(dataset_of(["2"], "filelist"), card_of(action=list("abcd")))) == ["c"]


def test_numbers_too_large_to_count_outputs_are_names():
    aligned = align(dataset_of(["5", "10", "20"]), card_of(action=3))
    assert aligned.class_names == {"action": ["5", "10", "20"]}
    assert "Assuming" in aligned.notes[0]


def test_heads_are_found_by_their_classes():
    assert labels_of(align(dataset_of(PAIRS), card_of(action=["pick_up", "open"])), "verb")[1] == "pick_up"
    assert list(align(dataset_of(PAIRS), card_of(action=3)).class_names) == ["noun"]
    assert labels_of(align(dataset_of(["a", "b"]), card_of(scores=["b", "a"]))) == ["a", "b"]
    both = align(dataset_of(["open"]), card_of(verb=["open", "close"], noun=2))
    assert [clip.labels for clip in both.clips] == [{"verb": "open"}]
    assert both.class_names["noun"] == ["0", "1"]


def test_actions_named_after_their_verb_and_noun_are_summed():
    actions = ["open_jar", "pick_up_tin_can", "open_door", "pick_up_jar", "close_door"]
    alignment = align(dataset_of(PAIRS), card_of(action=actions))
    names, indices = alignment.class_names, alignment.part_indices
    assert [names["verb"][index] for index in indices["verb"]] == ["open", "pick up", "open", "pick up", "close"]
    assert [names["noun"][index] for index in indices["noun"]] == ["jar", "tin can", "door", "jar", "door"]
    assert alignment.clips[1].labels == {"action": "pick_up_tin_can", **PAIRS[1]}


def test_a_datasets_own_table_of_actions_is_followed():
    parts = {"a": ("cut", "egg"), "b": ("mix", "egg"), "c": ("cut", "ham")}
    names = {"action": ["a", "b", "c"], "verb": ["mix", "cut"], "noun": ["ham", "egg"]}
    dataset = dataset_of(
        [{"action": "b", "verb": "mix", "noun": "egg"}], "egtea", class_names=names, action_parts=parts
    )
    alignment = align(dataset, card_of(action=3))
    assert alignment.class_names == names
    assert alignment.part_indices == {"verb": [1, 0, 1], "noun": [1, 1, 0]}


def test_a_verbs_probability_is_the_sum_of_its_actions():
    heads = Adapter(nn.Identity(), gives=OutputForm(part_indices={"verb": [1, 0, 1], "noun": [1, 1, 0]}))
    logits = torch.tensor([[0.2, 0.5, 0.3]]).log().add(7).requires_grad_()
    found = heads(logits)
    torch.testing.assert_close(found["verb"].softmax(1), torch.tensor([[0.5, 0.5]]))
    torch.testing.assert_close(found["noun"].softmax(1), torch.tensor([[0.3, 0.7]]))
    torch.testing.assert_close(torch.autograd.grad(found["verb"][0, 1], logits)[0], torch.tensor([[0.4, 0, 0.6]]))


def test_summed_heads_keep_the_speed_ups_of_the_network_inside(tmp_path):
    tsm = load_model(save_mit(tmp_path / "tsm.pth", MitTsm(classes=3).state_dict())).network
    plain = nn.Sequential(nn.Conv3d(3, 3, 1), nn.BatchNorm3d(3), nn.AdaptiveAvgPool3d(1), nn.Flatten()).eval()
    video = random_clips(4)
    for network in (tsm, plain):
        summed = Adapter(
            network, InputForm((0.1, 0.2, 0.3), (1, 2, 3), bgr=True), OutputForm(part_indices={"verb": [1, 0, 1]})
        )
        tuned, alone = TunedModel(summed, video).exact, TunedModel(network, video).exact
        assert tuned.speed_ups == alone.speed_ups != ()
        assert hasattr(tuned.model, "run_framewise_layers") == hasattr(alone.model, "run_framewise_layers")
        reversed_order = torch.tensor([[3, 2, 1, 0]] * 2)
        torch.testing.assert_close(tuned.reordering(video)(reversed_order), summed(video.flip(2)), atol=1e-4, rtol=0)
