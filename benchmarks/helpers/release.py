"""This project or an earlier release, as a command."""

import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).resolve().parents[2]


def unpack(commit: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "-C", PROJECT, "archive", commit], check=True, capture_output=True).stdout
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


class Measured(NamedTuple):
    output: str
    errors: str
    seconds: float
    cpu_seconds: float
    peak_bytes: int  # of its largest process


def measured(source: Path, words: Sequence[object], environment: Mapping[str, str]) -> Measured:
    """Python with these arguments, on that source."""
    line, variables = [sys.executable, *map(str, words)], {**os.environ, **environment, "PYTHONPATH": str(source)}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        child = subprocess.Popen(line, cwd=source, env=variables, stdout=output, stderr=errors)
        _, child.returncode, used = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if child.returncode:
            sys.exit(output.read() + errors.read())
        return Measured(output.read(), errors.read(), seconds, used.ru_utime + used.ru_stime, 1024 * used.ru_maxrss)


def measured_command(source: Path, *words: object) -> Measured:
    return measured(source, ["-m", "wherewhen_audit", *words], {})


def command(source: Path, *words: object) -> str:
    """What it prints."""
    return measured_command(source, *words).output
