"""An earlier release of this project, as a command."""

import os
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]


def unpack(commit: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "-C", PROJECT, "archive", commit], check=True, capture_output=True).stdout
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


def command(source: Path, *words: object) -> str:
    """What it prints."""
    line, environment = (
        [sys.executable, "-m", "wherewhen_audit", *map(str, words)],
        os.environ | {"PYTHONPATH": str(source)},
    )
    done = subprocess.run(line, cwd=source, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout
