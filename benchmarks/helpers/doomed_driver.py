"""The command line, killed by SIGKILL at a chosen point in its writing: `doomed_driver POINT COUNT ARGUMENTS...`"""

import os
import re
import signal
import sys

from wherewhen_audit.cli.main import main
from wherewhen_audit.storage.folder import Folder

POINTS = ("in a commit", "before a merged part appears", "while merged parts are deleted")


def doom(point: str, count: int) -> None:
    def passing(here: str) -> None:
        nonlocal count
        count -= here == point
        if here == point and count == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def before_rename(event: str, arguments: tuple) -> None:
        if event == "os.rename" and (part := re.search(r"part-(\d+)-(\d+)-", str(arguments[1]))):
            passing(POINTS[0] if part[1] == part[2] else POINTS[1])

    def delete(self: Folder, name: str, plain_delete=Folder.delete) -> None:
        plain_delete(self, name)
        if name.endswith(".parquet"):
            passing(POINTS[2])

    sys.addaudithook(before_rename)
    Folder.delete = delete


if __name__ == "__main__":
    doom(sys.argv.pop(1), int(sys.argv.pop(1)))
    main()
