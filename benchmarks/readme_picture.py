"""The README's picture: parts of the demo's own report, moved onto one screen. Needs chromium on the PATH.

wherewhen-audit demo --out runs/demo
python -m benchmarks.readme_picture runs/demo
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from wherewhen_audit import open_run
from wherewhen_audit.reports.html.document import build_report

_ARRANGE = """() => {
  const find = (selector) => document.querySelector(selector);
  const proof = [...document.querySelectorAll(".proof")].find((one) => one.textContent.includes("logo"));
  document.body.className = "paused";
  document.body.style.cssText = "width: 900px; padding: 16px 20px 2px";
  find("h1").style.marginBottom = "12px";
  document.body.replaceChildren(find("h1"), proof);
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--out", default="docs/demo.png")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder) / "report.html"
        report.write_text(build_report(open_run(options.run), examples=4).html, encoding="utf-8")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 900}, device_scale_factor=1.5)
        page.goto(report.as_uri(), timeout=120_000)
        page.evaluate(_ARRANGE)
        page.locator("body").screenshot(path=options.out)
    print(options.out)


if __name__ == "__main__":
    main()
