"""Peak memory of a whole run on the real clips. Linux only.

    python -m benchmarks.real_footprint [--size 112] [--limit N] [--out RUN]

Memory is the proportional set size of the driver and all of Ray's processes, summed, and sampled twice a second.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

from benchmarks.helpers.real_clips import REAL


def family_bytes(driver: psutil.Process) -> int:
    total = 0
    with suppress(psutil.NoSuchProcess):
        for process in (driver, *driver.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=112)
    parser.add_argument("--limit", type=int, default=243)
    parser.add_argument("--out", help="keep the run here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        options = {"dataset": "folder", "root": REAL / "clips", "model": REAL / "tsm_resnet18.pth"}
        options |= {"classes": REAL / "classes.txt", "frames": 8, "resize": arguments.size * 8 // 7}
        options |= {"size": arguments.size, "limit": arguments.limit, "masks-per-class": 2}
        options |= {"out": arguments.out or temporary}
        command = [sys.executable, "-m", "wherewhen_audit", "run", *(f"--{k}={v}" for k, v in options.items())]
        driver, peak_bytes = psutil.Popen(command, stdout=subprocess.DEVNULL), 0
        while driver.poll() is None:
            peak_bytes = max(peak_bytes, family_bytes(driver))
            time.sleep(0.5)
        assert driver.returncode == 0
    print(f"peak memory {peak_bytes / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
