"""Class lists: the names of a model's outputs, in order."""

import os
import re
from collections import Counter
from typing import Any

from wherewhen_audit.datasets.annotations.text_files import (
    column_name,
    plain_name,
    read_json,
    read_table,
    read_text,
    whole_number,
)
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage import files

_NAME_COLUMNS = ("class_name", "class_key", "key", "name", "label", "class", "action")
_ID_COLUMNS = ("id", "index", "idx", "class_id", "class_index", "label_id", "verb_id", "noun_id")
_HEADS = ("verb", "noun", "action")
_ID_FIRST = re.compile(r'"?(?P<id>\d{1,9})"?\s*[\s,;:|]\s*(?P<name>.+)')
_ID_LAST = re.compile(r'(?P<name>.+?)\s*[\s,;|]\s*"?(?P<id>\d{1,9})"?')
_MAX_TITLE_LINES = 5


def read_class_names(path: str | os.PathLike[str]) -> list[str] | dict[str, list[str]]:
    """Names in output order, or such a list for each head."""
    location = files.absolute(path)
    try:
        names = (
            _from_json(read_json(location), location) if files.suffix_of(location) == ".json" else _from_text(location)
        )
    except OSError as error:
        raise AuditError(f"{location} cannot be read: {error.strerror or error}.") from error
    if isinstance(names, dict):
        return {head: _checked(head_names, location) for head, head_names in names.items()}
    return _checked(names, location)


def class_name(names: list[str], class_id: str, place: str, *, first_id: int = 0) -> str:
    index = whole_number(class_id, place) - first_id
    if not 0 <= index < len(names):
        raise AuditError(
            f"{place}: the class id {class_id} is not among the {len(names)} in the class file. "
            "Use the class file that belongs to these annotations."
        )
    return names[index]


def read_class_list(location: str) -> list[str]:
    names = read_class_names(location)
    if isinstance(names, dict):
        raise AuditError(f"{location} must list the classes of one head, not of {' and '.join(names)}.")
    return names


def _checked(names: list[str], location: str) -> list[str]:
    names = [plain_name(name) for name in names]
    if not names:
        raise AuditError(f"{location} lists no classes. Write one name on each line, in the model's output order.")
    if "" in names:
        raise AuditError(f"{location}: output {names.index('')} has no name. Fill it in.")
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise AuditError(f"{location} lists the class {name!r} {uses} times. Give each class its own name.")
    return names


def _from_json(content: Any, location: str) -> list[str] | dict[str, list[str]]:
    if isinstance(content, dict) and "id2label" in content:
        return _one_head_from_json(content["id2label"], location)
    if content and isinstance(content, dict) and all(isinstance(value, list | dict) for value in content.values()):
        return {head: _one_head_from_json(names, location) for head, names in content.items()}
    return _one_head_from_json(content, location)


def _one_head_from_json(content: Any, location: str) -> list[str]:
    values = list(content.values()) if isinstance(content, dict) else content
    if isinstance(content, list) and _all_text(content):
        return content
    if isinstance(content, dict):
        if _all_text(values) and all(key.isdecimal() for key in content):
            return _in_id_order([(int(key), name) for key, name in content.items()], location)
        if all(str(value).isdecimal() for value in values):
            return _in_id_order([(int(value), name) for name, value in content.items()], location)
    raise AuditError(
        f'{location} must hold a list of names, names with their ids, or {{"verb": [...], "noun": [...]}}.'
    )


def _all_text(values: list[Any]) -> bool:
    return all(isinstance(value, str) for value in values)


def _from_text(location: str) -> list[str] | dict[str, list[str]]:
    lines = [stripped for line in read_text(location).split("\n") if (stripped := line.strip().strip(",;\t "))]
    is_spreadsheet = files.suffix_of(location) in (".csv", ".tsv")
    for number, line in enumerate(lines[:_MAX_TITLE_LINES]):
        cells = [column_name(cell.strip(' "')) for cell in re.split(r"[,;\t|]", line)]
        if len(cells) > 1 and set(cells) <= set(_HEADS):
            rows = read_table(location, cells).rows
            return {head: [row[head] for _, row in rows if row[head]] for head in cells}
        name_column = next((column for column in _NAME_COLUMNS if column in cells), None)
        id_column = next((column for column in _ID_COLUMNS if column in cells), None)
        if name_column and id_column:
            rows = read_table(location, [name_column, id_column]).rows
            return _in_id_order([(whole_number(row[id_column], at), row[name_column]) for at, row in rows], location)
        if name_column and is_spreadsheet and number == 0:
            return [row[name_column] for _, row in read_table(location, [name_column]).rows]
    for pattern in (_ID_FIRST, _ID_LAST):
        matches = [match for line in lines if (match := pattern.fullmatch(line))]
        numbered = [(int(match["id"]), _unquoted(match["name"])) for match in matches]
        # In `level 1`, `level 2`, the numbers are part of the names.
        if len(matches) == len(lines) == len({name for _, name in numbered}) and _are_ids([n for n, _ in numbered]):
            return _in_id_order(numbered, location)
    return [_unquoted(line) for line in lines]


def _unquoted(name: str) -> str:
    """Spreadsheets put quotes around a name that holds a comma."""
    return name[1:-1].replace('""', '"').strip() if name[0] == name[-1] == '"' else name


def _are_ids(numbers: list[int]) -> bool:
    return sorted(numbers) in (list(range(len(numbers))), list(range(1, len(numbers) + 1)))


def _in_id_order(numbered: list[tuple[int, str]], location: str) -> list[str]:
    if not _are_ids([number for number, _ in numbered]):
        raise AuditError(f"{location}: the class ids must count up from 0 or 1, with no gap and no repeat.")
    return [name for _, name in sorted(numbered)]
