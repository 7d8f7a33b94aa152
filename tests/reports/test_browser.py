import csv

import pytest

from tests.reports.awkward_text import AWKWARD_NAMES

pytestmark = pytest.mark.slow


def listed(page):
    return page.locator("#class-table tbody tr:visible th bdi").all_text_contents()


def test_first_screen_names_the_classes_that_need_no_motion_and_the_doubts(open_page, reports):
    page = open_page(reports / "partial.html")
    assert page.inner_text("h1") == "Shortcuts were not tested"
    assert sorted(page.locator("#motionless a").all_text_contents()) == ["peel", "wash"]
    assert "This run is partial" in page.inner_text("#doubts")
    assert page.locator("header").evaluate("header => header.getBoundingClientRect().bottom") < 768


def test_back_and_forward_return_to_the_same_place(open_page, reports):
    page = open_page(reports / "partial.html")
    page.locator("#class-table").get_by_role("button", name="Class").click()
    page.select_option("#filter-verdict", "motion")
    link = page.locator("#class-table tbody a:visible").last
    link.scroll_into_view_if_needed()
    rows, name, top = listed(page), link.text_content(), link.bounding_box()["y"]
    section = page.locator("details.class").filter(has=page.locator("summary h3", has_text=name))
    link.click()
    page.go_back()
    page.wait_for_function("location.hash.startsWith('#all-classes')")
    assert (listed(page), link.bounding_box()["y"]) == (rows, pytest.approx(top, abs=2))
    page.go_forward()
    page.wait_for_function("location.hash.startsWith('#class-')")
    assert 0 <= section.bounding_box()["y"] < 200

    linked = page.context.new_page()
    linked.goto(page.evaluate("location.href"))
    assert listed(linked) == rows
    assert linked.locator(page.evaluate("location.hash").partition("?")[0]).get_attribute("open") is not None


def test_table_sorts_both_ways_with_unjudged_classes_last(open_page, reports):
    page = open_page(reports / "partial.html")
    page.locator("#class-table").get_by_role("button", name="Class").click()
    assert listed(page) == sorted(listed(page))
    for descending in (False, True):
        page.locator("#class-table").get_by_role("button", name="Without motion").click()
        figures = page.locator("#class-table tbody tr > :nth-child(7)").all_text_contents()
        judged = [float(figure.split()[0]) for figure in figures if figure != "\N{EN DASH}"]
        assert judged == sorted(judged, reverse=descending)
        assert judged[0] != judged[-1]
        assert "rare" in listed(page)[len(judged) :]


def test_table_filters_by_name_verdict_and_head(open_page, reports):
    page = open_page(reports / "partial.html")
    page.select_option("#filter-head", "noun")
    assert set(listed(page)) == {"cup", "door", "pan", "potato"}
    page.select_option("#filter-head", "")
    page.select_option("#filter-verdict", "appearance")
    page.select_option("#filter-finding", "undecided")
    assert set(listed(page)) == {"wash", "peel"}
    page.fill("#filter-search", "WA")
    assert listed(page) == ["wash"]
    assert page.inner_text("#filter-count") == "1 of 10 classes"


def test_a_class_leads_to_its_clips_which_play_and_step(open_page, reports):
    page = open_page(reports / "awkward.html")
    name = AWKWARD_NAMES[-1]
    section = page.locator("details.class").filter(has=page.locator("summary", has_text=name))
    example = section.locator(".example").first
    assert not example.is_visible()
    page.locator("#class-table").get_by_role("link", name=name).click()
    assert 0 <= section.bounding_box()["y"] < 200
    assert section.locator("figcaption .tag").all_text_contents() == ["typical", "typical", "contrary"]
    assert all(clip_id.startswith(name) for clip_id in section.locator(".clip-id").all_text_contents())
    assert example.locator("img").evaluate_all("images => images.map(image => image.naturalWidth > 0)") == [True] * 3
    copies = ["copy of 2 →", "copy of 2 →", "kept", "← copy of 2", "copy of 5 →", "kept", "← copy of 5", "← copy of 5"]
    assert [text.strip() for text in example.locator(".fates > *").all_text_contents()] == copies

    example.scroll_into_view_if_needed()
    page.wait_for_function("example => example.dataset.frame > 0", arg=example.element_handle())
    players = []
    for frame in (1, 3, 4):
        example.locator(".times > *").nth(frame).click()
        assert example.get_attribute("data-frame") == str(frame)
        players.append(example.locator("canvas").evaluate_all("all => all.map(canvas => canvas.toDataURL())"))
    assert len({original for original, _ in players}) == 3
    assert all(original != as_seen for original, as_seen in players)


def test_awkward_names_stay_text(open_page, reports):
    page = open_page(reports / "awkward.html")
    page.click("#open-all")
    assert page.evaluate("window.hacked") is None
    assert page.locator("script").count() == 1
    assert page.locator("img:not([src^='data:'])").count() == 0
    for place in ("#class-table tbody th", ".forest bdi", ".class summary h3"):
        assert sorted(page.locator(place).all_text_contents()) == sorted(AWKWARD_NAMES)
    assert sorted(page.locator("#motionless bdi").all_text_contents()) == sorted(AWKWARD_NAMES[:4])
    for name in AWKWARD_NAMES:
        page.fill("#filter-search", name)
        assert listed(page) == [name]


def test_tables_download_as_csv_and_latex(open_page, reports):
    page = open_page(reports / "awkward.html")
    texts = []
    for file_name in ("classes.csv", "classes.tex"):
        with page.expect_download() as download:
            page.click(f"a[download='{file_name}']")
        texts.append(download.value.path().read_text(encoding="utf-8"))
    names = {row["class_name"] for row in csv.DictReader(texts[0].splitlines())}
    assert names == {"'=1+1" if name == "=1+1" else name for name in AWKWARD_NAMES}
    assert r"salt \& pepper\_50\%" in texts[1]
    assert "洗う мыть" in texts[1]


def test_every_link_has_a_target_and_every_query_runs(open_page, reports, partial_run, command):
    page = open_page(reports / "partial.html")
    dead = "links => links.map(link => link.hash).filter(hash => !document.querySelector(hash))"
    assert page.locator("a[href^='#']").evaluate_all(dead) == []
    result = command("sql", partial_run, page.text_content("#table-nouns pre"), "--format", "csv")
    assert "peel,potato,24" in result.stdout


@pytest.mark.parametrize("name", ["awkward", "partial"])
def test_nothing_overflows_a_phone(open_page, reports, name):
    page = open_page(reports / f"{name}.html")
    page.set_viewport_size({"width": 360, "height": 740})
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_print_shows_the_shortcuts_evidence_without_controls(open_page, reports):
    page = open_page(reports / "awkward.html")
    page.emulate_media(media="print")
    assert page.locator(".example:visible").count() == 4 * 3
    assert page.locator("canvas:visible, input:visible, nav:visible").count() == 0
