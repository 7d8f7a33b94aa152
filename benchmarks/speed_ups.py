"""What each speed-up buys on a whole run of the real clips. `python -m benchmarks.speed_ups [NAME ...]`

The runs with it and without it are made at once, on a thread each, so that a machine whose speed drifts slows both.
Only the lanes need more than one thread, so their runs take turns.
"""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest import mock

from benchmarks.helpers.real_clips import REAL_OPTIONS
from benchmarks.helpers.release import PROJECT, measured

_SPEEDUPS = "wherewhen_audit.models.speedups"
_WITHOUT = {
    "nothing": partial(mock.patch.dict, {}),
    "winograd": partial(mock.patch, f"{_SPEEDUPS}.tuned_tsm.WinogradConvolution", lambda plain: plain),
    "tuned-copy": partial(mock.patch, f"{_SPEEDUPS}.tuning._has_hooks", lambda model: True),
    "bfloat16": partial(mock.patch, f"{_SPEEDUPS}.tuning.faster_precisions", lambda device: []),
    "allocator": partial(mock.patch, f"{_SPEEDUPS}.allocator.keep_freed_memory", lambda: None),
    "lanes": partial(mock.patch, "wherewhen_audit.pipeline.engine.in_process._MOST_LANES", 0),
}


def cpu_seconds(options: list[str], never: str, left_out: str, **environment: str) -> float:
    with tempfile.TemporaryDirectory() as out:
        words = ["run", *REAL_OPTIONS, "--workers", 0, "--segmenter", "motion", "--out", out, *options]
        return measured(
            PROJECT, ["-m", "benchmarks.speed_ups", "--without", never, left_out, *words], environment
        ).cpu_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(_WITHOUT)[1:], metavar="NAME", help=", ".join(_WITHOUT))
    parser.add_argument("--options", default="--limit 120", help="of the run")
    parser.add_argument("--never", default="nothing", choices=_WITHOUT, help="a speed-up that both runs leave out")
    arguments = parser.parse_args()
    run = partial(cpu_seconds, arguments.options.split(), arguments.never)
    for name in arguments.names:
        with ThreadPoolExecutor(1 if name == "lanes" else 2) as pool:
            with_it, without = pool.map(
                run if name == "lanes" else partial(run, OMP_NUM_THREADS="1"), ("nothing", name)
            )
        print(
            f"{name:16} {with_it:.0f} CPU seconds with it, {without:.0f} without: {1 - with_it / without:.0%}",
            flush=True,
        )


if __name__ == "__main__" and sys.argv[1:2] == ["--without"]:
    from wherewhen_audit.cli.main import main as command_line

    with _WITHOUT[sys.argv[2]](), _WITHOUT[sys.argv[3]]():
        del sys.argv[1:4]
        command_line()
elif __name__ == "__main__":
    main()
