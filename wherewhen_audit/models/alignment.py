"""Decides which of a dataset's labels each head of a model answers, and names every output."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.advice import CLASSES_ADVICE
from wherewhen_audit.models.label_forms import with_tidy_labels
from wherewhen_audit.models.labels import are_numbers, first_number, loosely, match_names, unknown_labels_error
from wherewhen_audit.schemas.model_card import NO_CLASS, ModelCard
from wherewhen_audit.text import first_few

SUMMED_NOTE = "The model scores actions only. A verb's or noun's probability is the sum over its actions."
_PARTS = ("verb", "noun")
_OWN_DATASETS = ("folder", "manifest", "filelist")  # their class order is not one that a publisher fixed


@dataclass(frozen=True)
class GuessedOrder:
    """Which of the dataset's labels each of a head's outputs is taken to stand for."""

    labels: list[str]
    is_named: bool = False  # the outputs have names, and the labels are numbers
    are_positions: bool = False  # the labels count the outputs, whatever those are called
    datasets_order: Sequence[str | None] = ()  # its own list, by which its label numbers are read, if that differs


@dataclass
class Alignment:
    clips: list[Clip]  # labelled by the model's heads, in the model's spelling
    class_names: dict[str, list[str]] = field(default_factory=dict)  # for every head, summed ones last
    part_indices: dict[str, list[int]] = field(default_factory=dict)  # as `OutputForm` takes them
    notes: list[str] = field(default_factory=list)
    guessed_orders: dict[str, GuessedOrder] = field(default_factory=dict)  # by head


def align(dataset: ClipSet, card: ModelCard) -> Alignment:
    dataset = _with_pairs_as_actions(with_tidy_labels(dataset, card), card)
    labels: dict[str, set[str]] = {}
    for clip in dataset.clips:
        for column, label in clip.labels.items():
            labels.setdefault(column, set()).add(label)
    columns = _columns_by_head(dataset, card, labels)

    result = Alignment([])
    spellings: dict[str, tuple[str, dict[str, str]]] = {}
    for head in card.class_counts:
        column = columns.get(head, head)
        audited = head if len(card.class_counts) > 1 else column if column in _PARTS else _single_name(head)
        found = labels.get(column, set())
        names = card.class_names.get(head) or _borrow_names(dataset, card, head, column, found, result.notes)
        result.class_names[audited] = names
        spellings[audited] = (column, _spellings(dataset, column, found, names, result.notes))
        if guess := _guessed_order(dataset, card, head, names, spellings[audited][1]):
            result.guessed_orders[audited] = guess
    if list(result.class_names) == ["action"]:
        parts = _action_parts(dataset, spellings["action"][1], result.class_names["action"])
        for position, part in enumerate(_PARTS if parts else ()):
            by_action = [pair[position] for pair in parts]
            listed = [name for name in dataset.class_names.get(part, []) if name in by_action]
            result.class_names[part] = list(dict.fromkeys([*listed, *by_action]))
            result.part_indices[part] = [result.class_names[part].index(name) for name in by_action]
            spellings[part] = (part, {name: name for name in by_action})
        if parts:
            result.notes.append(SUMMED_NOTE)
    result.clips = [replace(clip, labels=_respelled(clip, spellings)) for clip in dataset.clips]
    return result


def _guessed_order(
    dataset: ClipSet, card: ModelCard, head: str, names: list[str], spelling: dict[str, str]
) -> GuessedOrder | None:
    if head not in card.class_names:
        is_publishers = card.trained_on is not None and card.trained_on[0] == dataset.name
        return GuessedOrder(names) if spelling and not is_publishers else None
    labels = {name: label for label, name in spelling.items()}
    # Training may have sorted the numbers as text. A file list's are positions by its format.
    is_numbered = dataset.name in ("folder", "manifest") and are_numbers(spelling) and not are_numbers(names)
    return GuessedOrder([labels[name] for name in names], True) if is_numbered and len(labels) == len(names) else None


def _single_name(head: str) -> str:
    return head if head in _PARTS else "action"


def _respelled(clip: Clip, spellings: dict[str, tuple[str, dict[str, str]]]) -> dict[str, str]:
    return {
        head: spelling[clip.labels[column]]
        for head, (column, spelling) in spellings.items()
        if clip.labels.get(column) in spelling
    }


def _with_pairs_as_actions(dataset: ClipSet, card: ModelCard) -> ClipSet:
    """Labels a verb and noun dataset with actions too, for a one-head model whose classes are like `open door`."""
    if len(card.class_counts) > 1 or not card.class_names or any("action" in clip.labels for clip in dataset.clips):
        return dataset
    pairs = [" ".join(clip.labels[part] for part in _PARTS) if _has_parts(clip) else None for clip in dataset.clips]
    (names,) = card.class_names.values()
    if not match_names({pair for pair in pairs if pair}, names):
        return dataset
    clips = [
        replace(clip, labels=clip.labels | {"action": pair}) if pair else clip
        for clip, pair in zip(dataset.clips, pairs, strict=True)
    ]
    return replace(dataset, clips=clips)


def _has_parts(clip: Clip) -> bool:
    return all(part in clip.labels for part in _PARTS)


def _columns_by_head(dataset: ClipSet, card: ModelCard, labels: dict[str, set[str]]) -> dict[str, str]:
    """The dataset's head for each model head that has one: of the same name, else the only one whose classes fit."""
    columns = list(labels or dataset.class_names)
    heads = list(card.class_counts)

    def fits(head: str, column: str) -> bool:
        if head in card.class_names:
            return bool(match_names(labels.get(column, ()), card.class_names[head]))
        return len(dataset.class_names.get(column, ())) == card.class_counts[head]

    same = {head: head for head in heads if head in columns}
    if len(heads) == 1 and len(columns) == 1:
        return {heads[0]: columns[0]}
    if same and (len(heads) > 1 or heads[0] != "action" or fits("action", "action")):
        return same
    fitting = [(head, column) for head in heads for column in columns if fits(head, column)]
    if len(fitting) == 1:
        return dict(fitting)
    if same or not labels:
        return same
    model_has = " and ".join(f"{count} {head} outputs" for head, count in card.class_counts.items())
    data_has = " and ".join(f"{len(dataset.class_names.get(name) or labels[name])} {name} classes" for name in columns)
    raise AuditError(
        f"The model has {model_has}, but the dataset has {data_has}, and their names do not say which belong "
        f"together. Return a dict by head from the model, or name its classes: {CLASSES_ADVICE}"
    )


def _borrow_names(
    dataset: ClipSet, card: ModelCard, head: str, column: str, labels: set[str], notes: list[str]
) -> list[str]:
    """Names for a head that has none."""
    count, names = card.class_counts[head], dataset.class_names.get(column, [])
    is_own = dataset.name in _OWN_DATASETS
    numbered = is_own and are_numbers(labels) and (not names or are_numbers(names))
    if numbered and len(names) == count and max(map(int, names)) > count:  # codes, not positions
        names = sorted(names, key=int)
    elif numbered:
        first = first_number(labels, count, column, from_zero=dataset.name == "filelist")
        if dataset.name == "folder" and first + count > 10:
            notes.append(
                f"Assuming that the model's {head} outputs are in numeric order, with 2 before 10. "
                "If training sorted the folders as text, give --classes FILE."
            )
        return [str(first + index) for index in range(count)]
    origin = card.trained_on[0] if card.trained_on else dataset.name
    if labels and not is_own and origin != dataset.name:
        raise AuditError(
            f"The model {card.spec} was trained on {origin}, whose classes are not those of {dataset.name}. "
            f"Audit it on its own dataset. If it was fine-tuned since: {CLASSES_ADVICE}"
        )
    if len(names) != count:
        if labels:
            raise AuditError(
                f"The model has {count} {head} outputs without names, but the dataset has {len(names)} {column} "
                f"classes. {CLASSES_ADVICE}"
            )
        return [str(index) for index in range(count)]
    if dataset.name in ("folder", "manifest"):
        notes.append(
            f"The model does not name its {head} outputs. Assuming that they are in the order "
            f"{first_few(names)}; if not, give --classes FILE."
        )
    return list(names)


def _spellings(dataset: ClipSet, column: str, labels: set[str], names: list[str], notes: list[str]) -> dict[str, str]:
    matched = match_names(labels, names)
    if len(matched) == len(labels):
        return matched
    names = [name for name in names if name != NO_CLASS]
    if not are_numbers(labels):
        raise unknown_labels_error(labels - matched.keys(), len(labels), names, column)
    if are_numbers(names):  # 007 is the class 7
        by_number = {int(name): name for name in names}
        if unknown := [label for label in labels if int(label) not in by_number]:
            raise unknown_labels_error(unknown, len(labels), names, column)
        return {label: by_number[int(label)] for label in labels}
    first = first_number(labels, len(names), column, from_zero=dataset.name == "filelist")
    notes.append(f"The {column} labels are numbers, taken as the model's outputs in order: {first} is {names[0]}.")
    return {label: names[int(label) - first] for label in labels}


def _action_parts(dataset: ClipSet, spelling: dict[str, str], actions: list[str]) -> list[tuple[str, str]]:
    """The verb and noun of each of the model's actions, or nothing if the dataset has no verbs and nouns."""
    listed = match_names(dataset.action_parts, actions) | spelling
    parts = {listed[action]: pair for action, pair in dataset.action_parts.items() if action in listed}
    declared = set(parts)
    for clip in dataset.clips:
        if _has_parts(clip) and (action := spelling.get(clip.labels.get("action", ""))) and action not in declared:
            pair = (clip.labels["verb"], clip.labels["noun"])
            if parts.setdefault(action, pair) != pair:
                raise AuditError(
                    f"The action {action!r} is labelled both {parts[action]} and, in {clip.clip_id}, {pair}. "
                    "Give each action one verb and one noun."
                )
    if not parts:
        return []
    verbs, nouns = ({loosely(pair[position]): pair[position] for pair in parts.values()} for position in (0, 1))
    return [parts.get(action) or _split_action(action, verbs, nouns) for action in actions]


def _split_action(action: str, verbs: dict[str, str], nouns: dict[str, str]) -> tuple[str, str]:
    """For an action that no clip shows: the longest known verb that it begins with, else its first word."""
    words = re.findall(r"[^\W_]+", action) or [action]
    cut = max((n for n in range(1, len(words)) if loosely("".join(words[:n])) in verbs), default=1)
    verb, noun = " ".join(words[:cut]), " ".join(words[cut:]) or action
    return verbs.get(loosely(verb), verb), nouns.get(loosely(noun), noun)
