"""How the report's time and size follow the classes shown, the classes and the clips.

python -m benchmarks.report_scale [--classes 400] [--clips-per-class 12]

The videos are noise, which compresses worse than any footage. Times leave out the ranking of scores, which the
verdicts do once for a run.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from testbed.many_classes import many_classes_run
from wherewhen_audit import open_run
from wherewhen_audit.reports.html.document import build_report


def seconds_to_open(html: str, folder: Path) -> float:
    """Until the load event, in Chromium."""
    (folder / "report.html").write_text(html, encoding="utf-8")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((folder / "report.html").as_uri())
        return page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart") / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", type=int, default=400)
    parser.add_argument("--clips-per-class", type=int, default=12, help="The larger run has four times as many.")
    options = parser.parse_args()
    print("classes   clips  shown  seconds     MB  time ratio  size ratio")
    first = None
    for scale, shown_counts in ((1, (20, 5, 0)), (4, (20,))):
        with tempfile.TemporaryDirectory() as folder:
            clips_per_class = scale * options.clips_per_class
            location = many_classes_run(Path(folder), classes=options.classes, clips_per_class=clips_per_class)
            open_run(location).sql("from class_verdicts")
            for shown in shown_counts:
                started = time.perf_counter()
                report = build_report(open_run(location), examples=shown)
                seconds, megabytes = time.perf_counter() - started, len(report.html.encode()) / 1e6
                assert not report.missing_pictures, report.missing_pictures
                if first is None:
                    print(f"It opens in {seconds_to_open(report.html, Path(folder)):.1f} s")
                first = first or (seconds, megabytes)
                print(
                    f"{options.classes:7} {options.classes * clips_per_class:7} {shown:6} {seconds:8.1f} "
                    f"{megabytes:6.1f} {seconds / first[0]:11.2f} {megabytes / first[1]:11.2f}"
                )


if __name__ == "__main__":
    main()
