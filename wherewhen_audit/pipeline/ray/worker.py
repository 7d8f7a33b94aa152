"""The Ray actor that holds a model. It writes nothing: only the driver commits."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from typing import Literal, Protocol

import numpy as np
import pyarrow as pa
import ray

from wherewhen_audit.errors import AuditError
from wherewhen_audit.pipeline.ray.deadline import deadline
from wherewhen_audit.pipeline.work import Call, Row
from wherewhen_audit.schemas.tables import STAGE_SCHEMAS
from wherewhen_audit.text import describe

_LOADING_SECONDS = 3600


class Host(Protocol):
    """A model, ready to run."""

    device: str
    pass_seconds: float  # one forward pass of one clip

    def run(self, call: Call, frames: np.ndarray, limit_seconds: float) -> list[Row]: ...

    def fitting_batch_size(self, last_size: int) -> int | None: ...


HostFactory = Callable[[int], Host]  # takes a number of threads


@dataclass(frozen=True)
class Greeting:
    node_id: str
    version: str
    device: str
    pass_seconds: float


@dataclass(frozen=True)
class Finished:
    rows: bytes  # an Arrow stream: the driver passes it on without looking at each value
    model_seconds: float
    waited_seconds: float
    fitting_batch_size: int | None


@dataclass(frozen=True)
class Trouble:
    kind: Literal["fatal", "out_of_memory", "broken_device", "error"]
    message: str


class Worker:
    def __init__(self) -> None:
        self._idle_since: dict[str, float] = {}  # by step

    def load(self, make_host: HostFactory, threads: int) -> Greeting | Trouble:
        try:
            with deadline(_LOADING_SECONDS):
                self._host = make_host(threads)
        except Exception as error:
            cause = str(error) if isinstance(error, AuditError) else describe(error)
            return Trouble("fatal", f"The worker on {ray.util.get_node_ip_address()} cannot load the model. {cause}")
        node_id = ray.get_runtime_context().get_node_id()
        return Greeting(node_id, metadata.version("wherewhen-audit"), self._host.device, self._host.pass_seconds)

    def process(self, call: Call, frames: np.ndarray, limit_seconds: float) -> Finished | Trouble:
        started = time.perf_counter()
        waited_seconds = started - self._idle_since.get(call.step.settings_hash, started)
        try:
            with deadline(limit_seconds):
                results = self._host.run(call, frames, limit_seconds)
        except Exception as error:
            return _trouble(error)
        seconds = time.perf_counter() - started
        self._idle_since = {call.step.settings_hash: started + seconds}
        timing = {"model_seconds": seconds / len(results)}
        rows = [known | timing | result for known, result in zip(call.rows, results, strict=True)]
        batch = pa.RecordBatch.from_pylist(rows, STAGE_SCHEMAS[call.step.stage])
        return Finished(
            batch.serialize().to_pybytes(), seconds, waited_seconds, self._host.fitting_batch_size(len(rows))
        )


def _trouble(error: Exception) -> Trouble:
    if isinstance(error, AuditError):
        return Trouble("fatal", str(error))
    text = describe(error)
    # PyTorch reports most of these as a plain RuntimeError.
    if any(sign in text for sign in ("MemoryError", "out of memory", "allocate memory", "ALLOC_FAILED")):
        return Trouble("out_of_memory", text)
    return Trouble("broken_device" if "CUDA error" in text or "cuDNN error" in text else "error", text)
