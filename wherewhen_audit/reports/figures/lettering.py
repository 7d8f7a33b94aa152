"""Matplotlib settings under which users' text is drawn as it is spelled."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
from matplotlib import font_manager

from wherewhen_audit.reports import palette

_FAMILY = "DejaVu Sans"


@contextmanager
def plain_lettering(text: str) -> Iterator[None]:
    """Ignores the user's matplotlibrc, reads no `$` as maths, and adds installed fonts for `text`'s scripts."""
    families = _families(text)
    settings = {
        "text.parse_math": False,
        "text.color": palette.INK,
        "font.family": families,
        "font.size": 9,
        # Publishers prefer Type 42, but it cannot embed the outlines of most CJK fonts.
        "pdf.fonttype": 42 if families == [_FAMILY] else 3,
    }
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        # With no font for a script there is nothing more to do: the file's title still holds the text.
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        yield


def _families(text: str) -> list[str]:
    families = [_FAMILY]
    missing = _missing({character for character in text if character.isprintable()}, font_manager.findfont(_FAMILY))
    regular = [font for font in font_manager.fontManager.ttflist if (font.weight, font.style) == (400, "normal")]
    for font in sorted(regular, key=lambda font: ("Sans" not in font.name, "Mono" in font.name, font.name)):
        if not missing:
            break
        usable = "Last Resort" not in font.name and Path(font.fname).exists()
        if usable and (remaining := _missing(missing, font.fname)) != missing:
            families.append(font.name)
            missing = remaining
    return families


def _missing(characters: set[str], font_file: str) -> set[str]:
    font = font_manager.get_font(font_file)
    return {character for character in characters if not font.get_char_index(ord(character))}
