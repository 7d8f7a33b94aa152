"""How the report's time and size follow the classes shown, the classes and the clips.

python -m benchmarks.report_scale [--classes 400] [--clips-per-class 12]

The videos are noise, which compresses worse than any footage. Times leave out the ranking of scores, which the
verdicts do once for a run.
"""

import argparse
import tempfile
import time
from pathlib import Path

from testbed.many_classes import many_classes_run
from wherewhen_audit import open_run
from wherewhen_audit.reports.html.document import build_report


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
                first = first or (seconds, megabytes)
                print(
                    f"{options.classes:7} {options.classes * clips_per_class:7} {shown:6} {seconds:8.1f} "
                    f"{megabytes:6.1f} {seconds / first[0]:11.2f} {megabytes / first[1]:11.2f}"
                )


if __name__ == "__main__":
    main()
