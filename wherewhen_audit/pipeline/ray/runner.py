"""The runner that takes batches to Ray's workers."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from wherewhen_audit.datasets.frames import FrameSource
from wherewhen_audit.models.devices import visible_gpus
from wherewhen_audit.models.recipe import ModelRecipe
from wherewhen_audit.pipeline.job import Job
from wherewhen_audit.pipeline.ray.cluster import connected
from wherewhen_audit.pipeline.ray.parcel import Parcel
from wherewhen_audit.pipeline.ray.pool import Pool
from wherewhen_audit.pipeline.ray.scheduler import Scheduler
from wherewhen_audit.pipeline.ray.worker_host import WorkerHost
from wherewhen_audit.pipeline.signals import StopRequest
from wherewhen_audit.schemas.config import RunConfig


class RayRunner:
    def __init__(
        self, recipe: ModelRecipe, frames: FrameSource, config: RunConfig, note: Callable[[str], None]
    ) -> None:
        model = Parcel(recipe, "model")
        self._frames, self._timeout_seconds = Parcel(frames, "Dataset"), config.clip_timeout_seconds
        self.pool = Pool(config, lambda on_gpu: functools.partial(_host, model, config, on_gpu), note)

    @property
    def devices(self) -> Counter[str]:
        return self.pool.devices

    @property
    def memory_bytes_per_worker(self) -> float:
        return self.pool.memory_bytes_per_worker

    def run(self, job: Job, between_rounds: Callable[[], None]) -> None:
        Scheduler(job, self.pool, self._frames, self._timeout_seconds).run(between_rounds)


def _host(recipe: Parcel[ModelRecipe], config: RunConfig, on_gpu: bool, threads: int) -> WorkerHost:
    return WorkerHost(recipe.open(), config, on_gpu, threads)


@contextmanager
def ray_runner(
    recipe: ModelRecipe, frames: FrameSource, config: RunConfig, stop: StopRequest, note: Callable[[str], None]
) -> Iterator[RayRunner]:
    gpus = 0 if config.device == "cpu" else visible_gpus()
    with ExitStack() as stack:
        with stop.while_ray_starts():
            is_borrowed = stack.enter_context(connected(config.address, gpus))
        runner = RayRunner(recipe, frames, config, note)
        if is_borrowed:  # otherwise the workers end with the connection, even if the cluster no longer answers
            stack.callback(runner.pool.close)
        yield runner
