"""An audit with a proven shortcut, a scan and a comparison: in a browser, in a terminal and in a paper."""

import ast
import re
import shlex
import shutil
import subprocess
import unicodedata
from pathlib import Path

import pytest

import wherewhen_audit as wa
from tests.pipeline.helpers import require
from tests.reports.page_helpers import csv_rows, downloaded, latex_rows, shown_rows
from wherewhen_audit.cli.summary import print_summary

pytestmark = pytest.mark.slow

PAGES = ["audit", "scan", "comparison"]


def test_the_first_screen_shows_the_shortcut_and_its_class_the_proof(open_page, pages):
    page = open_page(pages / "audit.html")
    assert page.locator("header").evaluate("header => header.getBoundingClientRect().bottom") < 768
    assert ".augmented(" in page.inner_text("#next")
    page.locator("#proven a").first.click()
    reels = page.locator(".proof").first.locator("figure")
    cued, plain = (wa.open_run(pages / "a").record.model.class_names["action"][index] for index in (1, 0))
    assert reels.locator("b").all_text_contents() == [cued, plain, plain, cued]
    assert reels.locator(".note").all_text_contents()[::2] == [f"A clip of {cued}", f"A clip of {plain}"]


@pytest.mark.parametrize("name", PAGES)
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


@pytest.mark.parametrize(("name", "run"), [("audit", "a"), ("scan", "s")])
def test_every_csv_is_its_query_on_the_views(open_page, pages, command, name, run):
    page = open_page(pages / f"{name}.html")
    files = page.locator("a[download$='.csv']").evaluate_all("all => all.map(link => link.download)")
    assert len(files) >= 4
    for table in (Path(file).stem for file in files):
        query = page.text_content(f"#table-{table.replace('verdicts', 'classes')} pre") if name == "audit" else table
        assert downloaded(page, f"{table}.csv") == command("sql", pages / run, query, "--format=csv").stdout, table


def test_the_comparisons_exports_are_its_table(open_page, pages, command):
    page, words = open_page(pages / "comparison.html"), ["compare", pages / "a", pages / "b", "--shortcuts"]
    assert downloaded(page, "changes.csv") == command(*words, "--format=csv").stdout
    [_, row, *_] = shown = shown_rows(page.locator(".sortable"))
    assert latex_rows(downloaded(page, "changes.tex")) == shown
    assert " ".join(row) in unicodedata.normalize("NFC", " ".join(command(*words).stdout.split()))
    change = wa.compare(pages / "a", pages / "b", shortcuts=True).effect_change[0]
    assert row[3].startswith(f"{100 * change:+.0f} points (")


def test_the_scans_tables_are_alike_on_the_page_and_in_latex(open_page, pages):
    page = open_page(pages / "scan.html")
    shown = shown_rows(page.locator("#split_pairs-table"))
    assert (latex_rows(downloaded(page, "split_pairs.tex")), shown[1]) == (shown, ["test", "train", "30", "30", "30"])
    assert page.inner_text("h1") in downloaded(page, "methods.tex")
    skills = {(row[0], row[1]): row[2] for row in latex_rows(downloaded(page, "dataset_bias.tex"))}
    for name, *cells in shown_rows(page.locator(".sortable"))[1:]:
        assert cells == [skills[name, "scene"], skills[name, "one frame"]]


def test_the_class_table_is_one_on_the_page_in_the_terminal_and_in_each_export(open_page, pages, capsys):
    page, run = open_page(pages / "audit.html"), wa.open_run(pages / "a")
    header, *shown = shown_rows(page.locator("#class-table"))
    assert latex_rows(downloaded(page, "classes.tex")) == [row[:5] + row[7:] for row in (header, *shown)]
    assert [row[1:3] for row in latex_rows(downloaded(page, "verdicts.tex"))] == [row[5:7] for row in (header, *shown)]
    [proven] = run.rows("select class_name, kind from shortcuts where proven")
    exported = csv_rows(downloaded(page, "classes.csv"))
    assert [(row["class_name"], row["rests_on"]) for row in exported if row["finding"] == "shortcut"] == [
        tuple(proven.values())
    ]
    assert [row[1:3] for row in shown] == [[row["finding"], row["rests_on"] or "\N{EN DASH}"] for row in exported]
    print_summary(run)
    printed = unicodedata.normalize("NFC", " ".join(capsys.readouterr().out.split()))
    assert all(" ".join(row[:3] + row[5:]) in printed for row in shown)
    assert page.inner_text("h1").startswith("Of 2 classes, 1 rests on a shortcut")
    assert all(page.inner_text("h1") in text for text in (printed, downloaded(page, "methods.tex")))


@pytest.mark.parametrize("excuse", [[], ["*:overlay"]])
def test_each_cue_that_meets_the_rule_of_the_methods_is_proven_or_counted_under_an_exception(
    open_page, pages, tmp_path, excuse
):
    page = open_page(Path(wa.open_run(pages / "a", excuse=excuse).report(tmp_path / "r.html")))
    methods, rows = " ".join(page.inner_text("#methods-paragraph").split()), csv_rows(downloaded(page, "shortcuts.csv"))
    rate, least = re.search(r"Hochberg at ([\d.]+), over the cues.*? at least (\d+)%", methods).groups()

    def largest(row, ending):
        return max(float(row[name + ending] or 0) for name in ("recall_lost", "others_captured"))

    passed = [
        row["why_not_proven"]
        for row in rows
        if float(row["q_value"] or 1) <= float(rate)
        and 100 * largest(row, "") >= int(least)
        and largest(row, "_low") > 0
    ]
    assert (passed.count(""), "allowed" in passed) == (1 - len(excuse), bool(excuse))
    assert f"Of {len(rows)} cues tested in 2 classes, {passed.count('')} w" in methods
    assert all(f"{passed.count(one)} {one.replace('_', ' ')}" in methods for one in filter(None, passed))


def test_each_block_to_copy_is_in_one_language_and_is_whole(open_page, pages, command, monkeypatch):
    monkeypatch.chdir(pages)
    python, shell = open_page(pages / "audit.html").locator("#next pre").all_text_contents()
    assert isinstance(ast.parse(python).body[0], ast.Import)
    assert (shlex.split(shell), "..." in python) == (
        ["wherewhen-audit", "compare", "a", "a-repaired", "--shortcuts"],
        False,
    )
    split, groups = open_page(pages / "scan.html").locator("#next pre").all_text_contents()
    assert (command(*shlex.split(split)[1:]).exit_code, groups) == (0, "--groups-from s")


@pytest.mark.parametrize("run", ["a", "s"])
def test_no_examples_means_no_picture(pages, command, tmp_path, run):
    assert command("report", pages / run, "--examples=0", "--out", tmp_path / "r.html").exit_code == 0
    assert ["data:image" in file.read_text() for file in (tmp_path / "r.html", pages / run / "report.html")] == [
        False,
        True,
    ]


def test_tables_methods_and_citations_compile(open_page, pages, tmp_path):
    require(shutil.which("pdflatex") and shutil.which("bibtex"), "pdflatex and bibtex")
    parts = []
    for name in PAGES:
        page = open_page(pages / f"{name}.html")
        files = page.locator("a[download$='.tex']").evaluate_all("all => all.map(link => link.download)")
        parts += [downloaded(page, file) for file in files]
        if name == "audit":
            (tmp_path / "citation.bib").write_text(downloaded(page, "citation.bib"))
    start = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{booktabs}\begin{document}"
    end = r"\nocite{*}\bibliographystyle{plain}\bibliography{citation}\end{document}"
    (tmp_path / "paper.tex").write_text("\n\n".join([start, *parts, end]))
    pdflatex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    for words in (pdflatex, ["bibtex", "paper"], pdflatex):
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert (done.returncode, "Warning--" in done.stdout) == (0, False), done.stdout[-2000:]
        assert not re.findall(r"Overfull \\hbox \(\d\d.*", done.stdout)
    assert r"Squats\_1 \& \#2" in "".join(parts)
    assert (tmp_path / "paper.bbl").read_text().count("bibitem") == 2


def test_figures_save_as_pdf_and_svg(pages, command, tmp_path):
    assert command("report", pages / "a", "--out", tmp_path / "r.html", "--figures", tmp_path).exit_code == 0
    for name in ("verdicts", "shortcut-1"):
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert "&lt;b&gt;" in (tmp_path / f"{name}.svg").read_text()
