"""Each page by keyboard alone, on a desk and at a phone's width."""

import pytest

from tests.reports.page_helpers import broken_words, csv_rows, downloaded, press_on, tab_to

pytestmark = pytest.mark.slow

PAGES = ["audit", "scan", "comparison"]
OFFSET = "image => getComputedStyle(image).translate"


@pytest.fixture(params=[1366, 360], ids=["desk", "phone"])
def opened(request, open_page, pages):
    def open_named(name):
        page = open_page(pages / f"{name}.html")
        page.set_viewport_size({"width": request.param, "height": 740})
        return page

    return open_named


def is_focus_within(page, selector):
    return page.evaluate("selector => document.activeElement.closest(selector) !== null", selector)


@pytest.mark.parametrize("name", [*PAGES, "why"])
def test_nothing_overflows_and_no_word_breaks(opened, name):
    page = opened(name)
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    assert broken_words(page) == []


@pytest.mark.parametrize("name", PAGES)
def test_the_menu_takes_the_focus_along_and_back_returns_it(opened, name):
    page = opened(name)
    for target in page.locator("nav .links a").evaluate_all("all => all.map(link => link.hash)"):
        press_on(page, f"nav a[href='{target}']")
        assert is_focus_within(page, target)
        assert 0 <= page.locator(target).bounding_box()["y"] < 700
        page.go_back()
        page.wait_for_function("target => document.activeElement.hash === target", arg=target)


@pytest.mark.parametrize("name", PAGES)
def test_the_first_clips_can_be_paused_and_stepped(opened, name):
    page = opened(name)
    image = page.locator(".reel img").first
    page.wait_for_function(f"image => ({OFFSET})(image) != '{image.evaluate(OFFSET)}'", arg=image.element_handle())
    assert tab_to(page, "nav .pause") < 12
    page.keyboard.press("Enter")
    page.wait_for_function("document.getAnimations().every(one => one.playState == 'paused' && !one.pending)")
    offsets = [image.evaluate(OFFSET)]
    tab_to(page, "#step")
    for _ in range(8):
        page.keyboard.press("Enter")
        offsets.append(image.evaluate(OFFSET))
    assert (len(set(offsets)), offsets[0]) == (8, offsets[8])


@pytest.mark.parametrize("name", PAGES)
def test_a_table_is_filtered_sorted_and_saved(opened, name):
    page = opened(name)
    tab_to(page, "#filter-search")
    page.keyboard.type("weight")
    assert page.locator(".sortable tbody tr:visible th").all_text_contents() == ["BodyWeightSquats_1 & #2"]
    press_on(page, ".sortable thead button")
    assert page.url.endswith("search=weight&sort=class")
    assert all(
        "search=weight" in one for one in page.locator("a[href^='#']").evaluate_all("all => all.map(a => a.href)")
    )
    with page.expect_download() as download:
        press_on(page, "section:has(.sortable) a[download$='.csv']", by="Shift+Tab")
    assert "class_name" in csv_rows(download.value.path().read_text())[0]


def test_a_class_is_reached_a_frame_is_chosen_and_back_goes_on_from_its_row(opened):
    page = opened("audit")
    press_on(page, "#class-table tbody a")
    assert is_focus_within(page, "#class-1")
    tab_to(page, "#class-1 .times")
    example, frames = page.locator("#class-1 .example").first, []
    for key in ("ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
        frames.append(int(example.get_attribute("data-frame")))
    assert frames[1:] == [(frames[0] + 1) % 8, frames[0]]
    page.go_back()
    page.wait_for_function("document.activeElement.closest('#class-table')")
    top = page.evaluate("scrollY")
    assert (tab_to(page, "#class-table tbody tr:nth-child(2) a"), abs(page.evaluate("scrollY") - top) < 740) == (
        1,
        True,
    )


def test_every_leak_is_reached_and_the_accepted_ones_are_exported(opened):
    page = opened("scan")
    rows, seen = csv_rows(downloaded(page, "leak_pairs.csv")), []
    press_on(page, ".pair:nth-child(2) input", "Space")
    for _ in range(2):
        cards = page.locator("#leaks .pair:visible")
        seen += cards.evaluate_all(
            "all => all.map(card => [...card.querySelectorAll('figcaption bdi')].map(one => one.textContent))"
        )
        assert (
            cards.locator("img").evaluate_all("all => all.map(one => one.naturalWidth > 0)")
            == [True] * 2 * cards.count()
        )
        if page.is_enabled("#later"):
            press_on(page, "#later")
    columns = [f"{side}{name}" for side in ("", "other_") for name in ("label", "split", "clip_id")]
    assert (len(rows), seen) == (30, [[row[name] for name in columns] for row in rows])
    page.keyboard.press("Space")
    page.reload()
    assert page.inner_text("#pair-count") == "Page 2 of 2, with 30 of 30 pairs"
    with page.expect_download() as download:
        press_on(page, "#export", by="Shift+Tab")
    assert csv_rows(download.value.path().read_text()) == [rows[1], rows[24]]
    press_on(page, "select[name=show]", "ArrowDown", by="Shift+Tab")
    assert page.inner_text("#pair-count") == "Page 1 of 1, with 2 of 30 pairs"


def test_accepting_a_page_of_open_pairs_skips_none(open_page, pages):
    page = open_page(pages / "scan.html")
    page.select_option("select[name=show]", "open")
    page.click("#accept-page")
    page.click("#later")
    assert page.inner_text("#pair-count") == "Page 2 of 2, with 30 of 30 pairs"
    page.click("#clear-page")
    assert page.inner_text("#export") == "Export 24 accepted as CSV"
