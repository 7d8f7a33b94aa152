"""A folder on a disk or on S3, in which a file appears whole or not at all."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import pyarrow.fs as pafs

from wherewhen_audit.errors import AuditError, RunStoppedError
from wherewhen_audit.storage import files
from wherewhen_audit.storage.atomic import write_whole


class Folder:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location, self._absolute = os.fspath(location), files.absolute(location)
        try:
            _, self.path = files.locate(self._absolute, anew=True)
        except OSError as error:
            raise AuditError(f"Cannot open {self.location}: {error}. Give a folder or s3://BUCKET/PREFIX.") from None

    @property
    def filesystem(self) -> pafs.FileSystem:
        return files.locate(self._absolute)[0]

    def has(self, name: str) -> bool:
        return files.is_file(f"{self._absolute}/{name}")

    def list_files(self, folder: str) -> list[pafs.FileInfo]:
        selector = pafs.FileSelector(f"{self.path}/{folder}".rstrip("/"), allow_not_found=True)
        found = files.ask(self._absolute, lambda filesystem, _: filesystem.get_file_info(selector))
        return [file for file in found if file.is_file]

    def addresses(self) -> list[str]:
        """On one machine, two folders are the same if they share any of these. A bind mount changes only the path."""
        if files.is_remote(self._absolute):
            return [self._absolute.partition("://")[0] + "://" + self.path]
        path = Path(self.path).resolve()
        return [path.as_posix(), *([f"inode {path.stat().st_ino}"] if path.is_dir() else [])]

    def open_file(self, name: str) -> BinaryIO:
        return files.open_file(f"{self._absolute}/{name}")

    def read_bytes(self, name: str) -> bytes:
        with self.open_file(name) as file:
            return file.read()

    def write_bytes(self, name: str, content: bytes) -> None:
        def upload(filesystem: pafs.FileSystem, path: str) -> None:
            with filesystem.open_output_stream(path, compression=None) as stream:
                stream.write(content)

        with self._changing():
            if files.is_remote(self._absolute):  # an object appears only when its upload is complete
                files.ask(f"{self._absolute}/{name}", upload)
            else:
                write_whole(Path(self.path, name), content)

    def create(self) -> None:
        if not files.is_remote(self._absolute):
            with self._changing():
                Path(self.path).mkdir(parents=True, exist_ok=True)

    def rename(self, name: str, new_name: str) -> None:
        with self._changing():
            files.ask(self._absolute, lambda filesystem, path: filesystem.move(f"{path}/{name}", f"{path}/{new_name}"))

    def delete(self, name: str) -> None:
        with self._changing(), suppress(FileNotFoundError):
            files.ask(f"{self._absolute}/{name}", lambda filesystem, path: filesystem.delete_file(path))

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
