"""An audit with a proven shortcut, a scan and a comparison: in a browser, and in a paper."""

import csv
import re
import shutil
import subprocess

import pytest

import wherewhen_audit as wa
from tests.pipeline.helpers import require
from tests.python.cued_clips import CUES, Reader, dataset, with_logo

pytestmark = pytest.mark.slow

NAMES = ["plain_1 & #2", "<b>cre\u0300me 50% żółć"]
TABLES = {"audit": ("verdicts", "appearance_reliance", 2), "scan": ("dataset_bias", "skill", 1)}
TABLES["comparison"] = ("shortcuts", "effect_change", 3)


@pytest.fixture(scope="module")
def pages(encoder, tmp_path_factory, command):
    folder, clips = tmp_path_factory.mktemp("pages"), dataset(with_logo)
    options = {"class_names": NAMES, "masks_per_class": 1, "output": "logits"}
    wa.audit(Reader(CUES["overlay"][1], clips), clips, out=folder / "a", **options).report(folder / "audit.html")
    blind = Reader(lambda video: video[..., 40:, :].mean((1, 2, 3, 4)), clips, scale=0.01)
    wa.audit(blind, clips, out=folder / "b", cues_from=folder / "a", **options)
    assert command("compare", folder / "a", folder / "b", "--out", folder / "comparison.html").exit_code == 0
    splits = {"train": clips[:16], "test": clips[14:]}
    wa.scan(splits, out=folder / "s", encoder=encoder, class_names=NAMES).report(folder / "scan.html")
    return folder


def downloaded(page, name):
    address = page.locator(f"a[download='{name}']").first.get_attribute("href")
    return page.evaluate("address => fetch(address).then(answer => answer.text())", address)


def test_the_first_screen_shows_the_shortcut_and_its_class_plays_the_proof(open_page, pages):
    page = open_page(pages / "audit.html")
    assert page.locator("header").evaluate("header => header.getBoundingClientRect().bottom") < 768
    assert "run.augmented(" in page.inner_text("#next pre")
    page.locator("#proven a").first.click()
    reels = page.locator(".proof").first.locator("figure")
    cued, plain = (wa.open_run(pages / "a").record.model.class_names["action"][index] for index in (1, 0))
    assert reels.locator("b").all_text_contents() == [cued, plain, plain, cued]
    playing = "image => getComputedStyle(image).translate"
    first = reels.locator("img").first.evaluate(playing)
    page.wait_for_function(f"image => ({playing})(image) != '{first}'", arg=reels.locator("img").first.element_handle())


@pytest.mark.parametrize("name", TABLES)
def test_the_address_holds_the_view_and_back_returns_to_it(open_page, pages, name):
    page = open_page(pages / f"{name}.html")
    page.locator(".sortable thead button").first.dblclick()
    page.fill("#filter-search", "50% ż")
    view, rows = page.evaluate("location.href"), page.locator(".sortable tbody tr:visible").all_text_contents()
    assert "sort=class&order=down&search=50" in view
    assert rows
    assert all("50% ż" in row for row in rows)
    page.locator("a[href^='#']:visible").last.click()
    page.go_back()
    page.wait_for_url(view)
    page.go_forward()
    page.go_back()
    page.reload()
    assert (page.url, page.input_value("#filter-search")) == (view, "50% ż")
    assert page.locator(".sortable tbody tr:visible").all_text_contents() == rows
    assert page.locator("b:has-text('me 50%') > :not(bdi)").count() == 0
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("name", TABLES)
def test_the_exports_agree_with_the_page(open_page, pages, name):
    page, (table, column, cell) = open_page(pages / f"{name}.html"), TABLES[name]
    rows = list(csv.DictReader(downloaded(page, f"{table}.csv").splitlines()))
    latex = [line.removesuffix(r" \\").split(" & ") for line in downloaded(page, f"{table}.tex").splitlines()[4:-2]]
    place, values = list(rows[0]).index(column), [float(row[column]) for row in rows if row[column]]
    assert [float(line[place].replace("$", "")) for line in latex if line[place] != "--"] == pytest.approx(
        values, abs=6e-4
    )
    shown = page.locator(f".sortable tbody tr > :nth-child({cell + 1})").evaluate_all(
        "all => all.map(one => one.dataset.value)"
    )
    assert any(shown)
    assert all(
        float(value) == pytest.approx(min(values, key=lambda v: abs(v - float(value)))) for value in shown if value
    )


def test_tables_methods_and_citations_compile(open_page, pages, tmp_path):
    require(shutil.which("pdflatex") and shutil.which("bibtex"), "pdflatex and bibtex")
    parts = []
    for name in TABLES:
        page = open_page(pages / f"{name}.html")
        files = page.locator("a[download$='.tex']").evaluate_all("all => all.map(link => link.download)")
        parts += [downloaded(page, file) for file in files]
        if name == "audit":
            (tmp_path / "citation.bib").write_text(downloaded(page, "citation.bib"))
            tested = len(list(csv.DictReader(downloaded(page, "shortcuts.csv").splitlines())))
            assert re.search(rf"Of {tested} cues tested in 2 classes, 1 was proven", downloaded(page, "methods.tex"))
    start = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{booktabs}\begin{document}"
    end = r"\nocite{*}\bibliographystyle{plain}\bibliography{citation}\end{document}"
    (tmp_path / "paper.tex").write_text("\n\n".join([start, *parts, end]))
    pdflatex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    for words in (pdflatex, ["bibtex", "paper"], pdflatex):
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert (done.returncode, "Warning--" in done.stdout) == (0, False), done.stdout[-2000:]
    assert r"plain\_1 \& \#2" in "".join(parts)
    assert (tmp_path / "paper.bbl").read_text().count("bibitem") == 2


def test_figures_save_as_pdf_and_svg(pages, command, tmp_path):
    assert command("report", pages / "a", "--out", tmp_path / "r.html", "--figures", tmp_path).exit_code == 0
    for name in ("verdicts", "shortcut-1"):
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert "&lt;b&gt;" in (tmp_path / f"{name}.svg").read_text()
