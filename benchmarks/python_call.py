"""The time and peak memory of `wa.audit` on tiny clips, each in a new process. `python -m benchmarks.python_call`"""

import resource
import subprocess
import sys
import tempfile
import time


def audit_once(clips: int) -> None:
    import wherewhen_audit as wa
    from testbed.tensor_clips import ColourClips, ColourNet

    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        wa.audit(ColourNet(), ColourClips(clips, (8, 32, 32)), out=out, workers=0)
        seconds = time.perf_counter() - started
    print(f"{clips:>6,} clips: {seconds:5.1f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB")


if __name__ == "__main__":
    if sys.argv[1:]:
        audit_once(int(sys.argv[1]))
    else:
        for count in (40, 1_000, 10_000):
            subprocess.run([sys.executable, "-m", __spec__.name, str(count)], check=True, stderr=subprocess.DEVNULL)
