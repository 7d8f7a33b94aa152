"""Where a benchmark keeps its results, so that it resumes, and never takes those of other code for its own."""

import argparse
import functools
import hashlib
from pathlib import Path

from benchmarks.helpers.release import PROJECT


@functools.cache
def _code_sha256() -> str:
    digest = hashlib.sha256()
    for folder in ("wherewhen_audit", "benchmarks", "testbed"):
        for file in sorted((PROJECT / folder).rglob("*")):
            if file.suffix in (".py", ".sql", ".npz"):
                digest.update(file.relative_to(PROJECT).as_posix().encode() + b"\0" + file.read_bytes())
    return digest.hexdigest()[:12]


def of_this_code(folder: str | Path) -> Path:
    return Path(folder, _code_sha256())


def add_work_option(parser: argparse.ArgumentParser, default: str, flag: str = "--work") -> None:
    parser.add_argument(flag, type=of_this_code, default=default, help="each state of the code has a folder in it")
