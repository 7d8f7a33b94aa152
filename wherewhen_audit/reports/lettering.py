"""Matplotlib settings under which users' text is drawn as it is spelled."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from matplotlib import font_manager

from wherewhen_audit.reports import palette

_FAMILY = "DejaVu Sans"


@contextmanager
def plain_lettering(text: str) -> Iterator[None]:
    """Ignores the user's matplotlibrc, reads no `$` as maths, and adds installed fonts for `text`'s scripts."""
    settings = {
        "text.parse_math": False,
        "text.color": palette.INK,
        "font.family": _families(text),
        "font.size": 9,
        "pdf.fonttype": 42,  # publishers refuse Type 3
    }
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        # With no font for a script there is nothing more to do: the file's title still holds the text.
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        yield


def _families(text: str) -> list[str]:
    families = [_FAMILY]
    missing = _missing({character for character in text if character.isprintable()}, _FAMILY)
    installed = {font.name for font in font_manager.fontManager.ttflist if font.weight == 400}
    for family in sorted(installed, key=lambda name: ("Sans" not in name, "Mono" in name, name)):
        if not missing:
            break
        if "Last Resort" not in family and (remaining := _missing(missing, family)) != missing:
            families.append(family)
            missing = remaining
    return families


def _missing(characters: set[str], family: str) -> set[str]:
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
    return {character for character in characters if not font.get_char_index(ord(character))}
