"""A folder on a disk or on S3, in which a file appears whole or not at all."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow.fs as pafs

from wherewhen_audit.errors import AuditError, RunStoppedError
from wherewhen_audit.storage import files
from wherewhen_audit.storage.atomic import write_whole


class Folder:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location = os.fspath(location)
        try:
            self.filesystem, self.path = files.locate(files.absolute(location, allows_credentials=True), anew=True)
        except OSError as error:
            raise AuditError(f"Cannot open {self.location}: {error}. Give a folder or s3://BUCKET/PREFIX.") from None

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
                write_whole(Path(self.path, name), content)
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
