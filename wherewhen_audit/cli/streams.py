"""The command's own stdout and stderr: what fails to be written is known, and ends no work."""

import errno
import io
import os
import sys
from typing import Any, TextIO


class Sink(io.FileIO):
    """After its first error it drops what it is given, so that a closed pipe costs neither a report nor a verdict."""

    error: OSError | None = None

    def write(self, content: Any) -> int:
        try:
            return memoryview(content).nbytes if self.error else super().write(content) or 0
        except OSError as error:
            self.error = error
            return memoryview(content).nbytes

    @property
    def was_closed_by_reader(self) -> bool:
        return self.error is not None and self.error.errno == errno.EPIPE


def take_streams() -> Sink:
    """Gives the sink under sys.stdout. What native code writes to descriptor 1 goes to stderr from now on."""
    for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
        if stream is None:  # it was closed when the command started
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    output = Sink(os.dup(1), "w")
    os.dup2(2, 1)
    sys.stdout, sys.stderr = _text(output, sys.stdout), _text(Sink(2, "w", closefd=False), sys.stderr)
    return output


def _text(sink: Sink, replaced: TextIO | None) -> TextIO:
    encoding = replaced.encoding if replaced else None
    return io.TextIOWrapper(io.BufferedWriter(sink), encoding, errors="backslashreplace", line_buffering=True)
