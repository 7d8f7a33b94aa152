"""The Ray actor that holds a model. It writes nothing: only the driver commits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Any, Protocol

import numpy as np
import ray

from wherewhen_audit.errors import AuditError
from wherewhen_audit.pipeline.engine.ray.deadline import deadline
from wherewhen_audit.pipeline.engine.work import Answerer, Call, Finished, Results, Trouble
from wherewhen_audit.text import describe

_LOADING_SECONDS = 3600


class Resident(Protocol):
    """What a worker holds."""

    device_name: str
    pass_seconds: float  # one forward pass of one clip

    def prepare(self, call: Call) -> None: ...

    def run(self, call: Call, frames: Sequence[np.ndarray], fed: Any, limit_seconds: float) -> Results: ...

    def fitting_batch_size(self, last_size: int) -> int | None: ...


HostFactory = Callable[[int], Resident]  # takes a number of threads


@dataclass(frozen=True)
class Greeting:
    node_id: str
    version: str
    device: str
    pass_seconds: float


class Worker:
    def load(self, make_host: HostFactory, threads: int) -> Greeting | Trouble:
        try:
            with deadline(_LOADING_SECONDS):
                self._host = make_host(threads)
        except Exception as error:
            cause = str(error) if isinstance(error, AuditError) else describe(error)
            return Trouble("fatal", f"The worker on {ray.util.get_node_ip_address()} cannot load the model. {cause}")
        self._answerer = Answerer(self._host.fitting_batch_size)
        node_id = ray.get_runtime_context().get_node_id()
        return Greeting(node_id, metadata.version("wherewhen-audit"), self._host.device_name, self._host.pass_seconds)

    def process(self, call: Call, limit_seconds: float, fed: Any, *frames: np.ndarray) -> Finished | Trouble:
        def compute() -> Results:
            with deadline(_LOADING_SECONDS):
                self._host.prepare(call)
            with deadline(limit_seconds):
                return self._host.run(call, frames, fed, limit_seconds)

        return self._answerer.answer(call, compute)
