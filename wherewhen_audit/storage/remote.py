"""Connections to S3 that outlast a failed request and a renewed token."""

import io
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar
from urllib.parse import quote

import pyarrow as pa
import pyarrow.fs as pafs

from wherewhen_audit.errors import variables_set

Result = TypeVar("Result")

PAUSES_SECONDS = (0.0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)  # between attempts
_LONGEST_ATTEMPTS_SECONDS = 20  # Arrow itself waits on a server that does not answer

_connections: dict[str, tuple[pafs.FileSystem, str]] = {}
_given_up: ContextVar[list[OSError] | None] = ContextVar("given_up", default=None)


def connect(bucket_uri: str, *, anew: bool = False) -> tuple[pafs.FileSystem, str]:
    """The filesystem and the bucket's path on it. It is shared unless made `anew`, with today's credentials."""
    if anew or bucket_uri not in _connections:
        region, uri = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"), bucket_uri
        if region and uri.startswith("s3:") and "region=" not in uri:  # or else Arrow asks AWS for it
            uri += f"{'&' if '?' in uri else '?'}region={quote(region)}"
        try:
            _connections[bucket_uri] = pafs.FileSystem.from_uri(uri)
        except pa.ArrowException as error:
            raise OSError(
                f"{bucket_uri} is neither a path nor a place on S3 ({error}){variables_set('AWS_*')}"
            ) from error
    return _connections[bucket_uri]


def retried(request: Callable[[bool], Result]) -> Result:
    """`request` is told whether it has failed before, and should then connect anew."""
    started, pauses, has_failed = time.monotonic(), iter(PAUSES_SECONDS), False
    while True:
        try:
            return request(has_failed)
        except FileNotFoundError:
            raise
        except OSError as error:
            if (pause := next(pauses, None)) is None or time.monotonic() > started + _LONGEST_ATTEMPTS_SECONDS:
                # First, since a message may be cut short.
                blamed = OSError(f"{variables_set('AWS_*', '*_PROXY')} {error}".strip())
                if (errors := _given_up.get()) is not None:
                    errors.append(blamed)
                raise blamed from error
            has_failed = True
            time.sleep(pause)


@contextmanager
def watching_requests() -> Iterator[list[OSError]]:
    """Gathers the requests that were given up. A decoder reports those as damage, or as an early end."""
    errors: list[OSError] = []
    token = _given_up.set(errors)
    try:
        yield errors
    finally:
        _given_up.reset(token)


class RemoteFile(io.RawIOBase):
    def __init__(self, open_file: Callable[[bool], Any]) -> None:
        self._open, self._position = open_file, 0
        self._file = retried(open_file)
        self._size = self._file.size()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readall(self) -> bytes:
        return self.read(max(0, self._size - self._position)) or b""

    def readinto(self, buffer: Any) -> int:
        def request(has_failed: bool) -> bytes:
            self._file = self._open(True) if has_failed else self._file
            return self._file.read_at(len(buffer), self._position)

        content = retried(request) if self._position < self._size else b""
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
