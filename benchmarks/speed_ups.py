"""What each speed-up buys on a whole run of 120 real clips. `python -m benchmarks.speed_ups [NAME ...]`

The run is made with all of them, and then with one left out at a time. Each takes one thread, and as many run at once
as there are cores. Only the lanes need more than one, so they are measured alone.
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest import mock

from benchmarks.helpers.real_clips import REAL_OPTIONS
from benchmarks.helpers.release import PROJECT, measured
from wherewhen_audit.allocation import allocated_cores

_CLIPS = 120
_SPEEDUPS = "wherewhen_audit.models.speedups"
_WITHOUT = {
    "nothing": partial(mock.patch.dict, {}),
    "winograd": partial(mock.patch, f"{_SPEEDUPS}.tuned_tsm.WinogradConvolution", lambda plain: plain),
    "tuned-copy": partial(mock.patch, f"{_SPEEDUPS}.tuning._has_hooks", lambda model: True),
    "bfloat16": partial(mock.patch, f"{_SPEEDUPS}.tuning.faster_precisions", lambda device: []),
    "allocator": partial(mock.patch, f"{_SPEEDUPS}.allocator.keep_freed_memory", lambda: None),
    "shared-swaps": partial(mock.patch, "wherewhen_audit.pipeline.steps.trial._with_twins", lambda items, *_: items),
    "lanes": partial(mock.patch, "wherewhen_audit.pipeline.engine.in_process._MOST_LANES", 0),
}


def cpu_seconds(left_out: str, **environment: str) -> float:
    with tempfile.TemporaryDirectory() as out:
        words = ["run", *REAL_OPTIONS, "--workers", 0, "--segmenter", "motion", "--limit", _CLIPS, "--out", out]
        return measured(PROJECT, ["-m", "benchmarks.speed_ups", "--without", left_out, *words], environment).cpu_seconds


def main() -> None:
    asked = sys.argv[1:] or list(_WITHOUT)
    names = [name for name in _WITHOUT if name in (*asked, "nothing") and name != "lanes"]
    with ThreadPoolExecutor(allocated_cores()) as pool:
        found = dict(zip(names, pool.map(partial(cpu_seconds, OMP_NUM_THREADS="1"), names), strict=True))
    pairs = {name: (found["nothing"], seconds) for name, seconds in found.items() if name != "nothing"}
    if "lanes" in asked:
        pairs["lanes"] = cpu_seconds("nothing"), cpu_seconds("lanes")
    for name, (with_it, without) in pairs.items():
        print(f"{name:16} {with_it:.0f} CPU seconds with it, and {without:.0f} without: {1 - with_it / without:.0%}")


if __name__ == "__main__" and sys.argv[1:2] == ["--without"]:
    from wherewhen_audit.cli.main import main as command_line

    with _WITHOUT[sys.argv[2]]():
        del sys.argv[1:3]
        command_line()
elif __name__ == "__main__":
    main()
