"""A folder on a disk or on S3, in which a file appears whole or not at all."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.fs as pafs

from wherewhen_audit.errors import AuditError, RunStoppedError

UNFINISHED_SUFFIX = ".unfinished"


class Files:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location = os.fspath(location)
        if "://" not in self.location:
            self.filesystem, self.path = pafs.LocalFileSystem(), str(Path(self.location).absolute())
            return
        try:
            self.filesystem, path = pafs.FileSystem.from_uri(self.location)
        except (OSError, pa.ArrowException) as error:
            raise AuditError(f"Cannot open {self.location}: {error}. Give a folder or s3://BUCKET/PREFIX.") from None
        self.path = path.rstrip("/")

    def has(self, name: str) -> bool:
        return self.filesystem.get_file_info(f"{self.path}/{name}").is_file

    def list_files(self, folder: str) -> list[pafs.FileInfo]:
        selector = pafs.FileSelector(f"{self.path}/{folder}".rstrip("/"), allow_not_found=True)
        return [file for file in self.filesystem.get_file_info(selector) if file.is_file]

    def read_bytes(self, name: str) -> bytes:
        with self.filesystem.open_input_stream(f"{self.path}/{name}", compression=None) as stream:
            return stream.read()

    def write_bytes(self, name: str, content: bytes) -> None:
        with self._changing():
            if isinstance(self.filesystem, pafs.LocalFileSystem):
                _write_durably(Path(self.path, name), content)
            else:  # an object appears only when its upload is complete
                with self.filesystem.open_output_stream(f"{self.path}/{name}", compression=None) as stream:
                    stream.write(content)

    def rename(self, name: str, new_name: str) -> None:
        with self._changing():
            self.filesystem.move(f"{self.path}/{name}", f"{self.path}/{new_name}")

    def delete(self, name: str) -> None:
        with self._changing(), suppress(FileNotFoundError):
            self.filesystem.delete_file(f"{self.path}/{name}")

    @contextmanager
    def _changing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                cause = f"The disk that holds {self.location} is full, or your quota is. Free some space"
            else:
                cause = f"Cannot write to {self.location}: {error.strerror or error}. Make it writable"
            raise RunStoppedError(f"{cause}, then repeat the command. What was committed is kept.") from error


def _write_durably(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{uuid.uuid4().hex}{UNFINISHED_SUFFIX}")
    try:
        with unfinished.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    with suppress(OSError):  # some network file systems cannot sync a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
