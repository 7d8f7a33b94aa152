"""`check`'s forecast against the run itself. `python -m benchmarks.forecast_accuracy [real] [jhmdb]`

Both runs take the default segmenter and runner.
"""

import re
import sys
import tempfile
from pathlib import Path

from benchmarks.helpers.jhmdb import jhmdb_options
from benchmarks.helpers.real_clips import REAL_OPTIONS
from benchmarks.helpers.release import PROJECT, command, measured_command

_SECONDS = {"s": 1, "min": 60, "h": 3600}


def main() -> None:
    for name in sys.argv[1:] or ["real", "jhmdb"]:
        with tempfile.TemporaryDirectory() as folder:
            options = [*(REAL_OPTIONS if name == "real" else jhmdb_options(Path(folder))), "--out", f"{folder}/run"]
            [(line, amount, unit)] = re.findall(r"Time +(About ([\d.]+) (\w+).*)", command(PROJECT, "check", *options))
            run = measured_command(PROJECT, "run", *options)
        forecast_seconds = float(amount) * _SECONDS[unit]
        print(f"{name}: {line}", *re.findall("The steps took.*", run.errors), sep="\n")
        print(
            f"{forecast_seconds:.0f} s forecast, {run.seconds:.0f} s taken: {forecast_seconds / run.seconds - 1:+.0%}"
        )


if __name__ == "__main__":
    main()
