"""The option --phrases: the user's own names for backgrounds and objects."""

from wherewhen_audit.datasets.annotations.text_files import read_lines
from wherewhen_audit.errors import AuditError

_MOST_PHRASES, _MOST_LETTERS = 2000, 100


def read_phrases(file: str) -> list[str]:
    lines = read_lines(file)
    for place, line in lines:
        if len(line) > _MOST_LETTERS:
            raise AuditError(f"{place} has {len(line):,} letters. Give one phrase a line, of at most {_MOST_LETTERS}.")
    if not 2 <= len(phrases := list(dict.fromkeys(line for _, line in lines))) <= _MOST_PHRASES:
        raise AuditError(
            f"--phrases {file} has {len(phrases):,} to choose from. Give 2 to {_MOST_PHRASES:,}, one a line."
        )
    return phrases
