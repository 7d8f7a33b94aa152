"""Downloads, kept in a cache that holds only complete files."""

import hashlib
import os
import sys
from contextlib import ExitStack
from http.client import HTTPException
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn, TransferSpeedColumn

from wherewhen_audit.errors import AuditError, variables_set
from wherewhen_audit.storage.atomic import replacing

CACHE_VARIABLE = "WHEREWHEN_AUDIT_CACHE"
OFFLINE_VARIABLE = "WHEREWHEN_AUDIT_OFFLINE"
_TIMEOUT_SECONDS = 20
_CHUNK_BYTES = 2**18


class _BadTransferError(Exception):
    """What arrived is not the file."""


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "wherewhen-audit"
    return Path(os.environ.get(CACHE_VARIABLE) or usual).expanduser().absolute()


def is_offline() -> bool:
    return os.environ.get(OFFLINE_VARIABLE, "").lower() not in ("", "0", "false", "no", "off")


def fetch(url: str, *, name: str | None = None, sha256_prefix: str | None = None) -> Path:
    """The cached copy of `url`, downloaded first if need be. A file that the user put in the cache counts."""
    target = cache_folder() / (name or urlsplit(url).path.rpartition("/")[2])
    if target.is_file():
        _check_cached(target, sha256_prefix)
        return target
    remedy = f"get {url} yourself and save it as {target}"
    if is_offline():
        raise AuditError(f"{target.name} is not in the cache, and {OFFLINE_VARIABLE} is set. Unset it, or {remedy}")
    try:
        with ExitStack() as stack:
            file = _open_draft(target, stack)
            digest = _transfer(url, file, target.name)
            if not digest.startswith(sha256_prefix or ""):
                raise _BadTransferError(f"its SHA-256 starts with {digest[:16]}, not {sha256_prefix}")
    except (OSError, HTTPException, _BadTransferError) as error:
        blamed = variables_set("*_PROXY", "SSL_CERT_*")
        raise AuditError(f"Could not download {target.name}: {error}.{blamed} Try again, or {remedy}") from error
    return target


def _open_draft(target: Path, stack: ExitStack) -> BinaryIO:
    try:
        return stack.enter_context(stack.enter_context(replacing(target)).open("wb"))
    except OSError as error:
        blamed = variables_set(CACHE_VARIABLE) or variables_set("XDG_CACHE_HOME")
        raise AuditError(
            f"Cannot write to {target.parent}: {error.strerror}.{blamed} Set {CACHE_VARIABLE} to another folder."
        ) from error


def _check_cached(path: Path, sha256_prefix: str | None) -> None:
    if sha256_prefix is None:
        return
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if not digest.startswith(sha256_prefix):
        raise AuditError(
            f"The SHA-256 of {path} starts with {digest[:16]}, not {sha256_prefix}. "
            "Delete it to download it again, or give its path to use it as it is."
        )


def _transfer(url: str, file: BinaryIO, label: str) -> str:
    """Returns the SHA-256 of what it wrote."""
    digest = hashlib.sha256()
    with urlopen(Request(url, headers={"User-Agent": "wherewhen-audit"}), timeout=_TIMEOUT_SECONDS) as response:
        if response.headers.get_content_type() == "text/html":
            raise _BadTransferError("the server sent a web page instead")
        total_bytes = response.length
        columns = (BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn())
        title = TextColumn("Downloading {task.description}", markup=False)
        with Progress(title, *columns, console=Console(file=sys.stderr)) as progress:
            task = progress.add_task(label, total=total_bytes)
            while chunk := response.read(_CHUNK_BYTES):
                file.write(chunk)
                digest.update(chunk)
                progress.advance(task, len(chunk))
    if not file.tell() or file.tell() < (total_bytes or 0):
        raise _BadTransferError(f"the transfer was cut after {file.tell():,} bytes")
    return digest.hexdigest()
