"""One piece of work where the model will run, in a process that ends with it, and so leaves nothing on a GPU."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar

import ray
import torch
from ray.exceptions import RayError

from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.devices import choose_device
from wherewhen_audit.models.recipe import ModelRecipe
from wherewhen_audit.pipeline.engine.ray.cluster import connected
from wherewhen_audit.pipeline.engine.ray.parcel import Parcel
from wherewhen_audit.pipeline.engine.ray.pool import runs_on_gpus
from wherewhen_audit.pipeline.engine.signals import StopRequest
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.text import describe

Result = TypeVar("Result")


def run_on_a_worker(
    work: Callable[[Classifier, torch.device], Result], recipe: ModelRecipe, config: RunConfig
) -> Result:
    with ExitStack() as stack:
        with StopRequest() as stop, stop.while_ray_starts():
            stack.enter_context(connected(config.address, config.device))
        gpus = config.gpus_per_worker * runs_on_gpus(config)
        errand: Any = ray.remote(num_gpus=gpus, max_calls=1, max_retries=0)(_do)
        try:
            return ray.get(errand.remote(work, Parcel(recipe, "model"), bool(gpus)))
        except RayError as error:
            raise RunStoppedError(f"A worker failed: {describe(getattr(error, 'cause', error))}") from error


def _do(work: Callable[[Classifier, torch.device], Result], recipe: Parcel[ModelRecipe], on_gpu: bool) -> Result:
    return work(recipe.open().load(), choose_device("auto" if on_gpu else "cpu"))
