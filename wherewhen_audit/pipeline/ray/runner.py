"""The runner that takes batches to Ray's workers."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from wherewhen_audit.models.devices import visible_gpus
from wherewhen_audit.models.recipe import ModelRecipe
from wherewhen_audit.pipeline.job import Job
from wherewhen_audit.pipeline.ray.cluster import connected
from wherewhen_audit.pipeline.ray.pool import Pool
from wherewhen_audit.pipeline.ray.scheduler import Scheduler
from wherewhen_audit.pipeline.ray.worker_host import WorkerHost
from wherewhen_audit.pipeline.signals import StopRequest
from wherewhen_audit.schemas.config import RunConfig


class RayRunner:
    def __init__(self, recipe: ModelRecipe, config: RunConfig, note: Callable[[str], None]) -> None:
        self.pool = Pool(config, lambda on_gpu: functools.partial(WorkerHost, recipe, config, on_gpu), note)
        self._sampling, self._timeout_seconds = recipe.card.sampling, config.clip_timeout_seconds

    @property
    def devices(self) -> Counter[str]:
        return self.pool.devices

    @property
    def memory_bytes_per_worker(self) -> float:
        return self.pool.memory_bytes_per_worker

    def run(self, job: Job, between_rounds: Callable[[], None]) -> None:
        Scheduler(job, self.pool, self._sampling, self._timeout_seconds).run(between_rounds)


@contextmanager
def ray_runner(
    recipe: ModelRecipe, config: RunConfig, stop: StopRequest, note: Callable[[str], None]
) -> Iterator[RayRunner]:
    gpus = 0 if config.device == "cpu" else visible_gpus()
    with ExitStack() as stack:
        with stop.while_ray_starts():
            is_borrowed = stack.enter_context(connected(config.address, gpus))
        runner = RayRunner(recipe, config, note)
        if is_borrowed:  # otherwise the workers end with the connection, even if the cluster no longer answers
            stack.callback(runner.pool.close)
        yield runner
