"""The runner that takes batches to Ray's workers."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import ray
from ray.exceptions import RayError

from wherewhen_audit.datasets.frames import FrameSource
from wherewhen_audit.models.devices import CPU
from wherewhen_audit.models.recipe import ModelRecipe
from wherewhen_audit.pipeline.engine.frame_cache import MEMORY_SHARE, Frames
from wherewhen_audit.pipeline.engine.host import Host
from wherewhen_audit.pipeline.engine.job import Job
from wherewhen_audit.pipeline.engine.ray.cluster import connected
from wherewhen_audit.pipeline.engine.ray.parcel import Parcel
from wherewhen_audit.pipeline.engine.ray.pool import Pool
from wherewhen_audit.pipeline.engine.ray.scheduler import Scheduler
from wherewhen_audit.pipeline.engine.ray.worker_host import WorkerHost
from wherewhen_audit.pipeline.engine.signals import StopRequest
from wherewhen_audit.schemas.config import RunConfig

_FETCH_SECONDS = 30


class RayRunner:
    def __init__(
        self, recipe: ModelRecipe, frames: FrameSource, config: RunConfig, note: Callable[[str], None]
    ) -> None:
        make_host = functools.partial(_host, Parcel(recipe, "model"), config)
        self._pool = Pool(config, lambda on_gpu: functools.partial(make_host, on_gpu), note)
        self._scheduler = functools.partial(
            Scheduler,
            pool=self._pool,
            source=Parcel(frames, "Dataset"),
            cpu_host=Parcel(Host(None, CPU), "host"),
            timeout_seconds=config.clip_timeout_seconds,
        )
        self._filling: Scheduler | None = None  # its batches stay in flight while the driver plans

    @property
    def devices(self) -> Counter[str]:
        return self._pool.devices

    @property
    def on_gpus(self) -> bool:
        return self._pool.on_gpus

    @property
    def cache_bytes(self) -> float:
        total = ray.cluster_resources()
        store_bytes = total.get("object_store_memory", 0)
        return min(store_bytes / 2, MEMORY_SHARE * (total.get("memory", 0) + store_bytes))

    @property
    def memory_bytes_per_worker(self) -> float:
        return self._pool.memory_bytes_per_worker

    def run(self, job: Job, between_batches: Callable[[], None], filler: Job | None = None) -> None:
        if filler and not self._filling:
            self._filling = self._scheduler(filler)
        self._scheduler(job).run(between_batches, self._filling, is_filling=filler is not None)

    def finish(self, filler: Job) -> None:
        filling, self._filling = self._filling, None
        if filling:
            filling.drain()

    def fetch(self, frames: list[Frames]) -> list[np.ndarray | None]:
        found = [one.pixels for one in frames]
        stored = [one for one in found if isinstance(one, ray.ObjectRef)]
        arrived = dict.fromkeys(stored)
        for one in ray.wait(stored, num_returns=len(stored), timeout=_FETCH_SECONDS)[0] if stored else ():
            with suppress(RayError):
                arrived[one] = ray.get(one).copy()  # out of the store, which ends with Ray
        return [arrived[one] if isinstance(one, ray.ObjectRef) else one for one in found]

    def close(self) -> None:
        self._pool.close()


def _host(recipe: Parcel[ModelRecipe], config: RunConfig, on_gpu: bool, threads: int) -> WorkerHost:
    return WorkerHost(recipe.open(), config, on_gpu, threads)


@contextmanager
def ray_runner(
    recipe: ModelRecipe, frames: FrameSource, config: RunConfig, stop: StopRequest, note: Callable[[str], None]
) -> Iterator[RayRunner]:
    with ExitStack() as stack:
        with stop.while_ray_starts():
            is_borrowed = stack.enter_context(connected(config.address, config.device))
        runner = RayRunner(recipe, frames, config, note)
        if is_borrowed:  # otherwise the workers end with the connection, even if the cluster no longer answers
            stack.callback(runner.close)
        yield runner
