"""Files on a disk or on S3. A location is an absolute path or a URI, and always uses `/`."""

import errno
import os
import posixpath
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, cast

import pyarrow.fs as pafs

from wherewhen_audit.errors import AuditError, refuse_secrets
from wherewhen_audit.storage.remote import RemoteFile, Result, connect, retried

_URI = re.compile(r"(?P<bucket>\w+://[^/?]+)(?P<moved>\?(?:://|[^/])*)?(?P<key>/.*?)?(?P<options>\?\w+=.*)?")
_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"})


def is_remote(location: str) -> bool:
    return "://" in location


def absolute(location: str | os.PathLike[str]) -> str:
    location = os.fspath(location).removeprefix("file://")
    refuse_secrets(location)
    if not is_remote(location):
        return Path(location).expanduser().absolute().as_posix()
    uri = _URI.fullmatch(location)
    if uri is None or ("@" in uri["bucket"] and uri["bucket"].startswith("s3:")):
        raise AuditError("Write a place on S3 as s3://BUCKET/PREFIX, with its credentials in the AWS_* variables.")
    # PyArrow's options, such as ?endpoint_override=, move next to the bucket so that names can be appended.
    options = uri["moved"] or uri["options"] or ""
    return uri["bucket"] + options.replace("/", "%2F") + (uri["key"] or "").rstrip("/")


def join(folder: str, path: str) -> str:
    """`path` itself if it is absolute."""
    if is_remote(path) or path.startswith("/"):
        return absolute(path)
    return "/".join([folder.rstrip("/"), *(part for part in path.split("/") if part not in ("", "."))])


def parent_of(location: str) -> str:
    return location.rpartition("/")[0] or "/"


def name_of(location: str) -> str:
    return location.rpartition("/")[2]


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()  # noqa: PTH122 (several times faster on large listings)


def composed(name: str) -> str:
    """The same for both of Unicode's ways to write an accent."""
    return unicodedata.normalize("NFC", name)


def stem_of(location: str) -> str:
    return os.path.splitext(name_of(location))[0]  # noqa: PTH122


def info(location: str) -> pafs.FileInfo:
    return ask(location, lambda filesystem, path: filesystem.get_file_info(path))


def is_file(location: str) -> bool:
    return info(location).is_file


def is_folder(location: str) -> bool:
    return info(location).type == pafs.FileType.Directory


def open_file(location: str) -> BinaryIO:
    if not is_remote(location):
        return Path(location).open("rb")

    def open_remote(anew: bool) -> object:
        filesystem, path = locate(location, anew=anew)
        return filesystem.open_input_file(path)

    return cast(BinaryIO, RemoteFile(open_remote))


def list_folder(folder: str) -> dict[str, bool]:
    """Whether each entry is a folder, by name, in order. Hidden entries are left out. An absent folder is empty."""
    if is_remote(folder):
        found = ask(folder, lambda remote, path: remote.get_file_info(pafs.FileSelector(path, allow_not_found=True)))
        entries = [(entry.base_name, not entry.is_file) for entry in found]
    else:
        try:
            entries = [
                (entry.name, os.path.isdir(entry) if entry.is_symlink() else entry.is_dir())  # noqa: PTH112 (it may loop)
                for entry in os.scandir(folder)
            ]
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                return {}
            raise
    return {name: kind for name, kind in sorted(entries) if name[:1] != "." and name not in _SYSTEM_FOLDERS}


def has_entries(folder: str) -> bool:
    """Quick however large the folder is. On S3 a folder exists through its entries."""
    if is_remote(folder):
        return True
    with os.scandir(folder) as entries:
        return any(entry.name[:1] != "." for entry in entries)


def links_in(folder: str) -> set[str]:
    """The names of its symbolic links."""
    if is_remote(folder):
        return set()
    try:
        return {entry.name for entry in os.scandir(folder) if entry.is_symlink()}
    except OSError:  # whoever lists it is told why
        return set()


def ask(location: str, request: Callable[[pafs.FileSystem, str], Result]) -> Result:
    """On S3, a request that fails is made again."""
    if not is_remote(location):
        return request(*locate(location))
    return retried(lambda anew: request(*locate(location, anew=anew)))


def locate(location: str, *, anew: bool = False) -> tuple[pafs.FileSystem, str]:
    """The filesystem, and the path on it. A connection is shared unless it is made `anew`, with today's credentials.

    The key never passes through a URI parser, which would misread spaces, `#` and `%` in it.
    """
    if not is_remote(location):
        return pafs.LocalFileSystem(), location
    scheme, _, rest = location.partition("://")
    bucket, _, key = rest.partition("/")
    filesystem, top = connect(f"{scheme}://{bucket}", anew=anew)
    return filesystem, posixpath.normpath(posixpath.join(top, key))
