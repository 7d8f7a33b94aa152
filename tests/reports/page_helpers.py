"""Reading a page's downloads, and using it by keyboard alone."""

import csv
import io
import re

_BROKEN_WORDS = """() => {
  const broken = [], texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode()); ) {
    if (node.parentElement.closest("pre, code, .clip-id, .provenance")) continue;
    for (const word of node.data.matchAll(/-?\\d[\\d.,]*%?|[A-Za-z_]{2,}/g)) {
      const range = new Range();
      range.setStart(node, word.index), range.setEnd(node, word.index + word[0].length);
      const lines = new Set([...range.getClientRects()].filter((box) => box.width).map((box) => Math.round(box.top)));
      if (lines.size > 1 && word[0].length <= 20) broken.push(word[0]);
    }
  }
  return broken;
}"""


def downloaded(page, name):
    address = page.locator(f"a[download='{name}']").first.get_attribute("href")
    return page.evaluate("address => fetch(address).then(answer => answer.text())", address)


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def latex_rows(text):
    """With the header, as a reader of the paper sees them."""

    def plain(cell):
        cell = cell.removeprefix(r"\raggedright ").replace("$-$", "-").replace("--", "\N{EN DASH}")
        for command, character in {"textless": "<", "textgreater": ">", "textquotesingle": "'"}.items():
            cell = cell.replace(f"\\{command}{{}}", character)
        return re.sub(r"\\([&%#_])", r"\1", cell)

    lines = re.findall(r"^(.*) \\tabularnewline$", text, re.MULTILINE)
    lines = [lines[0], *(line for line in lines if line != lines[0])]
    return [[plain(cell) for cell in line.split(" & ")] for line in lines]


def shown_rows(table):
    read = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim().normalize()))"
    return table.locator("tr").evaluate_all(read)


def tab_to(page, selector, key="Tab"):
    """Fails if the keyboard cannot reach it. Gives the number of presses."""
    target = page.locator(selector).first.element_handle()
    for presses in range(1, 300):
        page.keyboard.press(key)
        if target.evaluate("target => target === document.activeElement"):
            return presses
    raise AssertionError(f"{key} never reaches {selector}")


def press_on(page, selector, key="Enter", by="Tab"):
    tab_to(page, selector, by)
    page.keyboard.press(key)


def broken_words(page):
    return page.evaluate(_BROKEN_WORDS)
