"""The runner that takes batches to Ray's workers."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import ray

from wherewhen_audit.datasets.frames import FrameSource
from wherewhen_audit.models.recipe import ModelRecipe
from wherewhen_audit.pipeline.engine.frame_cache import MEMORY_SHARE
from wherewhen_audit.pipeline.engine.job import Job
from wherewhen_audit.pipeline.engine.ray.cluster import connected
from wherewhen_audit.pipeline.engine.ray.parcel import Parcel
from wherewhen_audit.pipeline.engine.ray.pool import Pool
from wherewhen_audit.pipeline.engine.ray.scheduler import Scheduler
from wherewhen_audit.pipeline.engine.ray.worker_host import WorkerHost
from wherewhen_audit.pipeline.engine.signals import StopRequest
from wherewhen_audit.pipeline.steps.step import Step
from wherewhen_audit.schemas.config import RunConfig


class RayRunner:
    def __init__(
        self, recipe: ModelRecipe, frames: FrameSource, config: RunConfig, note: Callable[[str], None]
    ) -> None:
        self._recipe, self._frames = Parcel(recipe, "model"), Parcel(frames, "Dataset")
        self._config, self._note = config, note
        self._pools: dict[bool, Pool] = {}  # by whether its workers have the model

    @property
    def devices(self) -> Counter[str]:
        return self._pools[True].devices if True in self._pools else Counter()

    @property
    def cache_bytes(self) -> float:
        total = ray.cluster_resources()
        store_bytes = total.get("object_store_memory", 0)
        return min(store_bytes / 2, MEMORY_SHARE * (total.get("memory", 0) + store_bytes))

    def memory_bytes_per_worker(self, step: Step) -> float:
        return self._pool(step).memory_bytes_per_worker

    def run(self, job: Job, between_batches: Callable[[], None]) -> None:
        Scheduler(job, self._pool(job.setup.step), self._frames, self._config.clip_timeout_seconds).run(between_batches)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def _pool(self, step: Step) -> Pool:
        """A step that uses no model keeps no GPU waiting. Where the model is on CPUs, its idle workers will do."""
        has_model = step.uses is not None or (True in self._pools and not self._pools[True].on_gpus)
        if has_model not in self._pools:
            config = self._config if has_model else self._config.model_copy(update={"device": "cpu"})
            make_host = functools.partial(_host, self._recipe if has_model else None, config)
            self._pools[has_model] = Pool(config, lambda on_gpu: functools.partial(make_host, on_gpu), self._note)
        return self._pools[has_model]


def _host(recipe: Parcel[ModelRecipe] | None, config: RunConfig, on_gpu: bool, threads: int) -> WorkerHost:
    return WorkerHost(recipe.open() if recipe else None, config, on_gpu, threads)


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
