"""One driver per run.

A driver writes a file in `claims/`, then looks for others. Locks are of no use here: S3 has none, and many network
disks keep them per host. A claim from this machine is checked against its process and its folder, since a copy takes
the claim along. One from another machine is alive only if it is seen to be renewed, so no two clocks have to agree.
"""

import os
import socket
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import BaseModel, ValidationError

from wherewhen_audit.errors import AuditError, RunStoppedError
from wherewhen_audit.storage.folder import Folder

RENEWAL_SECONDS = 5.0
SILENCE_SECONDS = 30.0  # a claim that is not renewed for this long is dead


class Holder(BaseModel):
    host: str
    process_space: str  # tells apart machines and containers that share a host name
    pid: int
    process_started: float
    renewed: float  # by the holder's clock
    folder_addresses: list[str] | None = None

    def __str__(self) -> str:
        return f"process {self.pid} on {self.host}"

    @property
    def is_local(self) -> bool:
        return (self.host, self.process_space) == (socket.gethostname(), _process_space())

    def seems_to_hold(self, folder: Folder) -> bool:
        """Exact on the holder's machine. Elsewhere it trusts the clocks, which will do for display."""
        if not self.is_local:
            return time.time() - self.renewed < SILENCE_SECONDS
        if self.folder_addresses and not set(self.folder_addresses) & set(folder.addresses()):
            return False
        try:
            process = psutil.Process(self.pid)
            return abs(process.create_time() - self.process_started) < 2 and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False


def holders(folder: Folder) -> dict[str, Holder]:
    found = {}
    for file in folder.list_files("claims"):
        name = f"claims/{file.base_name}"
        if file.extension == "json":
            with suppress(FileNotFoundError, ValidationError):  # just released, or not a claim
                found[name] = Holder.model_validate_json(folder.read_bytes(name))
    return found


class Claim:
    def __init__(self, folder: Folder, note: Callable[[str], None]) -> None:
        self._folder, self._note = folder, note
        self._name = f"claims/{uuid.uuid4().hex}.json"
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def __enter__(self) -> "Claim":
        self._folder.create()
        self._write()
        self._renewer.start()
        try:
            for name, holder in holders(self._folder).items():
                if name != self._name:
                    self._displace(name, holder)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._renewer.join()
        with suppress(AuditError):  # a claim left behind dies with this process
            self._folder.delete(self._name)

    def verify(self) -> None:
        """Call before writing: a driver that was suspended may have been taken for dead."""
        try:
            held = self._folder.has(self._name)
        except OSError as error:
            raise RunStoppedError(f"Cannot reach {self._folder.location}: {error}. Repeat the command.") from None
        if not held:
            raise RunStoppedError(f"Another driver has taken over {self._folder.location}, or the run was deleted.")

    def _displace(self, name: str, holder: Holder) -> None:
        if holder.seems_to_hold(self._folder) if holder.is_local else self._is_renewed(name, holder):
            raise AuditError(
                f"{self._folder.location} is being written by another driver, {holder}. Wait for it, stop it, or "
                "give another --out."
            )
        self._folder.delete(name)

    def _is_renewed(self, name: str, holder: Holder) -> bool:
        self._note(f"Waiting up to {SILENCE_SECONDS:.0f} s to see whether the last driver, {holder}, is still alive.")
        deadline = time.monotonic() + SILENCE_SECONDS
        while (latest := holders(self._folder).get(name)) == holder and time.monotonic() < deadline:
            time.sleep(RENEWAL_SECONDS / 5)
        return latest not in (holder, None)

    def _renew(self) -> None:
        while not self._released.wait(RENEWAL_SECONDS):
            with suppress(AuditError):  # the next commit reports it
                self.verify()
                self._write()

    def _write(self) -> None:
        holder = Holder(
            host=socket.gethostname(),
            process_space=_process_space(),
            pid=os.getpid(),
            process_started=psutil.Process().create_time(),
            renewed=time.time(),
            folder_addresses=self._folder.addresses(),
        )
        self._folder.write_bytes(self._name, holder.model_dump_json().encode())


def _process_space() -> str:
    try:
        return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:  # not Linux
        return ""
