"""Clears up after a private Ray whose driver was killed.

Ray's servers die with the driver, but two of its agents stay for a minute, and its temporary folder stays for good.
"""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def reaping(temp_folder: str) -> Iterator[Callable[[], None]]:
    """Gives a function to call once Ray has started."""
    earlier = set(psutil.Process().children())
    command = [sys.executable, "-P", __file__, temp_folder]
    # In a session of its own, to outlive a signal to the driver's group.
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True, start_new_session=True) as reaper:

        def adopt_agents() -> None:
            for child in set(psutil.Process().children()) - earlier:
                with suppress(psutil.NoSuchProcess, BrokenPipeError):
                    agents = child.children() if child.name() == "raylet" else []
                    print(*(agent.pid for agent in agents), file=reaper.stdin, flush=True)

        yield adopt_agents


def _reap(temp_folder: str) -> None:
    processes = []  # psutil tells each from a later process with the same id
    for line in sys.stdin:  # ends when the driver does
        for pid in line.split():
            with suppress(psutil.NoSuchProcess):
                processes.append(psutil.Process(int(pid)))
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    shutil.rmtree(temp_folder, ignore_errors=True)


if __name__ == "__main__":
    _reap(sys.argv[1])
