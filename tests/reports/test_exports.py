import csv
import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.reports.awkward_text import AWKWARD_NAMES
from wherewhen_audit.reports.cue_pictures import Reel
from wherewhen_audit.reports.tables import to_csv, to_latex


def read_back(frame):
    return list(csv.reader(io.StringIO(to_csv(frame), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1"])
def test_csv_neutralises_formulas_in_cells_and_headers(text):
    assert read_back(pd.DataFrame({text: [text]})) == [["'" + text], ["'" + text]]


def test_csv_keeps_other_text_exactly():
    names = [name for name in AWKWARD_NAMES if name != "=1+1"] + ["a,b", "two\nlines", "a\r=1"]
    assert read_back(pd.DataFrame({"name": names}))[1:] == [[name] for name in names]


def test_csv_keeps_numbers_lists_and_gaps():
    frame = pd.DataFrame({"n": pd.array([-3, None], "Int64"), "x": [-0.25, np.nan], "list": [np.arange(2000), None]})
    _, first, second = read_back(frame)
    assert first == ["-3", "-0.25", str(list(range(2000)))]
    assert second == ["", "", ""]


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("a_b & 50% #1", r"a\_b \& 50\% \#1"),
        (r"\input{x} $y^2$ ~", r"\textbackslash{}input\{x\} \$y\textasciicircum{}2\$ \textasciitilde{}"),
        ("[red]<b>", r"{[}red{]}\textless{}b\textgreater{}"),
        ("--id\n\nnext", "-{}-id next"),
        ("洗う", "洗う"),
        (-0.25, "$-$0.250"),
        (0.00002, r"$2.0\times10^{-5}$"),
        (12, "12"),
        (True, "yes"),
        (np.nan, "--"),
    ],
)
def test_latex_cells(value, cell):
    lines = to_latex(pd.DataFrame({"class_name": [value]})).splitlines()
    assert lines[2:5] == [r"class\_name \\", r"\midrule", cell + r" \\"]


def test_latex_aligns_numbers_right():
    assert to_latex(pd.DataFrame({"a": ["x"], "b": [1], "c": [0.5]})).startswith(r"\begin{tabular}{lrr}")


def test_a_very_dark_clip_is_shown_with_a_note_and_keeps_a_dark_third():
    dark = np.random.default_rng(0).integers(0, 12, (24, 2 * 24, 3), np.uint8)
    Image.fromarray(dark).save(file := io.BytesIO(), "jpeg")
    shown = Reel(file.getvalue(), 2, "clip").visible()
    levels = np.asarray(Image.open(io.BytesIO(shown.jpeg))).reshape(24, 2, 3, -1).mean((0, 3))
    assert ((levels > 40).tolist(), shown.note) == ([[False, True, True]] * 2, "Very dark, so brightened on the right.")
