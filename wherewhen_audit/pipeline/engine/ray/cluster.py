"""A connection to Ray: a private one started for this command, or a cluster at an address."""

import functools
import io
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TypeVar
from unittest import mock

import psutil
import ray
from ray._private import node, ray_constants, services

from wherewhen_audit.allocation import allocated_cores, allocated_memory_bytes
from wherewhen_audit.errors import AuditError, RunStoppedError, variables_set
from wherewhen_audit.models.devices import visible_gpus
from wherewhen_audit.pipeline.engine.frame_cache import MEMORY_SHARE
from wherewhen_audit.pipeline.engine.ray.reaper import reaping
from wherewhen_audit.text import describe

_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": "CRITICAL"}
_LONGEST_TEMP_ROOT = 16  # a socket's path may have 103 bytes, and Ray takes about 75 of them
_CONNECTION_SECONDS = 10
_START_ATTEMPTS = 3
_USUAL_STORE_BYTES = 8 * 2**30  # Ray refuses a much larger one where /dev/shm is small

Started = TypeVar("Started")


@contextmanager
def connected(address: str | None, device: str = "cpu") -> Iterator[bool]:
    """A connection that the caller has already made is used and left open. Gives whether that is so."""
    if ":" in device and (address or ray.is_initialized()):
        raise AuditError(f"--device {device} names a GPU of this machine, and a cluster deals out its own. Give cuda.")
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(io.StringIO()))  # where Ray announces dead workers, whatever its log level
        if not (is_borrowed := ray.is_initialized()):
            # Under `uv run`, Ray would upload the working folder, videos and all.
            stack.enter_context(mock.patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False, create=True))
            stack.enter_context(_joined(address) if address else _embedded(device))
        yield is_borrowed


@contextmanager
def private_settings() -> Iterator[None]:
    """Ray nodes started within listen on loopback only, demand a random token, and contact nothing."""
    environment = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # means "loopback only", on Linux too
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_worker_niceness": "0",  # at Ray's 15, any other busy process would starve the model
        "no_grpc_proxy": "127.0.0.1,localhost",
    }
    if not (hasattr(ray_constants, "ENABLE_RAY_CLUSTER") and hasattr(node.Node, "start_api_server")):
        raise _not_private("it lacks the switches that this relies on")
    with (
        _environment(environment),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Even with no dashboard and no usage statistics, that server asks three clouds' metadata addresses.
        mock.patch.object(node.Node, "start_api_server", return_value=None),
    ):
        if (address := services.get_node_ip_address()) not in ("127.0.0.1", "::1"):
            raise _not_private(f"it would listen on {address}")
        yield


def short_temp_folder() -> str:
    return tempfile.mkdtemp(prefix="ww-", dir=None if len(tempfile.gettempdir()) <= _LONGEST_TEMP_ROOT else "/tmp")


def start_patiently(start_node: Callable[[], Started], blamed: str = "") -> Started:
    """Ray gives its processes only seconds to appear, which on a busy machine or a network disk may be too few."""
    for _ in range(_START_ATTEMPTS):
        earlier = set(psutil.Process().children())
        try:
            return start_node()
        except Exception as error:
            cause = describe(error)
            for process in set(psutil.Process().children()) - earlier:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
    raise RunStoppedError(f"Ray did not start in {_START_ATTEMPTS} attempts. It says: {cause}{blamed}")


@contextmanager
def _embedded(device: str) -> Iterator[None]:
    gpus, only_gpu = 0 if device == "cpu" else visible_gpus(), {}
    if index := device.partition(":")[2]:
        listed = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus, only_gpu = 1, {"CUDA_VISIBLE_DEVICES": listed.split(",")[int(index)] if listed else index}
    cores, memory_bytes = allocated_cores(), allocated_memory_bytes()
    # Half of it is for batches on their way, and half for the cache of frames. Only what is used takes memory.
    shared_bytes = int(0.8 * shutil.disk_usage("/dev/shm").free) if Path("/dev/shm").is_dir() else 0
    room_bytes = max(max(cores, 2 * gpus) * 128 * 2**20, _USUAL_STORE_BYTES, shared_bytes)
    store_bytes = max(80 * 2**20, min(room_bytes, int(2 * MEMORY_SHARE * memory_bytes)))  # the cache takes half
    temp_folder, blamed = short_temp_folder(), variables_set("RAY_*", "TMPDIR")  # before we set any ourselves
    kept_logs = _link_to_kept_logs(temp_folder)
    start = functools.partial(
        ray.init,
        "local",
        num_cpus=cores,
        num_gpus=gpus,
        resources={"TPU": 0},  # counting them asks Google's metadata address
        object_store_memory=store_bytes,
        include_dashboard=False,
        _memory=memory_bytes - store_bytes,
        _temp_dir=kept_logs or temp_folder,
        **_QUIET,
    )
    with reaping(temp_folder) as adopt_agents, private_settings(), mock.patch.dict(os.environ, only_gpu):
        try:
            with _in_sessions_of_their_own():
                start_patiently(start, blamed)
            adopt_agents()
            yield
        finally:
            ray.shutdown()


def _link_to_kept_logs(temp_folder: str) -> str | None:
    """A short way to the folder that RAY_TMPDIR names, which may be too long for a socket's path."""
    if not (given := os.environ.get("RAY_TMPDIR")):
        return None
    link, logs = Path(temp_folder, "l"), Path(given, "ray").expanduser().absolute()
    try:
        logs.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=logs).close()
        link.symlink_to(logs, target_is_directory=True)
    except OSError as error:
        Path(temp_folder).rmdir()
        raise AuditError(
            f"RAY_TMPDIR is {given}, where Ray cannot keep its logs: {error.strerror}. Change it, or unset it."
        ) from None
    return str(link)


def _in_sessions_of_their_own() -> AbstractContextManager[object]:
    """A driver whose raylet dies is ended at once, with code 1. So a signal to our process group must not reach Ray."""
    if sys.platform != "linux":  # where Ray relies on that group to end with its driver
        return nullcontext()
    popen = getattr(services, "ConsolePopen", subprocess.Popen)
    return mock.patch.object(services, "ConsolePopen", functools.partial(popen, start_new_session=True), create=True)


@contextmanager
def _joined(address: str) -> Iterator[None]:
    is_from_variable = address == os.environ.get("RAY_ADDRESS")
    blamed = variables_set("RAY_*")
    if address != "auto":
        _require_listener(address, "RAY_ADDRESS" if is_from_variable else "--address")
    has_token = "RAY_AUTH_TOKEN" in os.environ or "RAY_AUTH_TOKEN_PATH" in os.environ
    with _environment({"RAY_AUTH_MODE": "token"} if has_token and "RAY_AUTH_MODE" not in os.environ else {}):
        try:
            try:
                ray.init(address, **_QUIET)
            except Exception as error:
                raise AuditError(
                    f"Cannot join the Ray cluster at {address}. Run this on one of its nodes, with its versions of "
                    f"Ray and Python, and its token in RAY_AUTH_TOKEN. Ray says: {describe(error)}{blamed}"
                ) from error
            yield
        finally:
            ray.shutdown()


def _require_listener(address: str, origin: str) -> None:
    """Ray itself would retry in silence for many minutes."""
    host, _, port = address.rpartition(":")
    if "://" in address or not host or not port.isdigit() or int(port) > 65535:
        raise AuditError(f"{origin} {address!r}: give the head node's HOST:PORT as `ray start` printed it, or auto.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECTION_SECONDS).close()
    except OSError as error:
        remedy = f"leave out {origin}" if origin.startswith("--") else f"unset {origin}, which names it"
        raise AuditError(f"No Ray cluster answers at {address}: {error}. Start one, or {remedy}.") from None


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """Ray reads its settings and its token once, so it is told to read them again."""

    def reread() -> None:
        raylet: Any = ray._raylet
        raylet.Config.initialize("")
        raylet.AuthenticationTokenLoader.instance().reset_cache()

    try:
        with mock.patch.dict(os.environ, variables):
            reread()
            yield
    finally:
        reread()


def _not_private(reason: str) -> AuditError:
    return AuditError(
        f"Ray {ray.__version__} cannot be kept private to this machine: {reason}. Install ray==2.61.0, or start a "
        "cluster yourself and give --address."
    )
