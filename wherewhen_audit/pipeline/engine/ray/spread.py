"""Work on a Dataset's items that stores its own results, spread over a cluster's GPUs or cores."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.models.devices import choose_device
from wherewhen_audit.pipeline.engine.capacity import worker_slots
from wherewhen_audit.pipeline.engine.ray.cluster import connected
from wherewhen_audit.pipeline.engine.ray.parcel import Parcel
from wherewhen_audit.pipeline.engine.ray.pool import live_nodes, runs_on_gpus
from wherewhen_audit.pipeline.engine.signals import StopRequest
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.text import describe

Work = Callable[[Sequence[int], str], list[str]]  # from indices and a device to a message for each item that failed


def spread_over_workers(
    work: Work, batches: list[list[int]], config: RunConfig
) -> Iterator[tuple[list[int], list[str]]]:
    """Each batch with its failures, as it ends. One that kills its process is tried again an item at a time."""
    with ExitStack() as stack:
        with StopRequest() as stop, stop.while_ray_starts():
            stack.enter_context(connected(config.address, config.device))
        on_gpus, nodes = runs_on_gpus(config), live_nodes()
        room = len(worker_slots(nodes, config, on_gpus)) if on_gpus else sum(node.cores for node in nodes)
        # A process is kept for the next batch, with what it has loaded.
        task: Any = ray.remote(num_gpus=config.gpus_per_worker * on_gpus, max_calls=0, max_retries=1)(_do)
        parcel, waiting, running = Parcel(work, "Dataset"), batches[::-1], dict[Any, list[int]]()
        while waiting or running:
            while waiting and len(running) < (config.workers or max(1, room)):
                running[task.remote(parcel, waiting[-1], on_gpus)] = waiting[-1]
                waiting.pop()
            for ended in ray.wait(list(running), timeout=1)[0]:
                batch = running.pop(ended)
                try:
                    yield batch, ray.get(ended)
                except RayTaskError as error:
                    raise RunStoppedError(f"A worker failed: {describe(error.cause)}") from error
                except RayError:
                    if len(batch) == 1:
                        yield batch, [f"dataset[{batch[0]}] ended the process that read it."]
                    else:
                        waiting += [[index] for index in batch]


def _do(work: Parcel[Work], indices: list[int], on_gpu: bool) -> list[str]:
    return work.open_in_worker()(indices, str(choose_device("auto" if on_gpu else "cpu")))
