"""The time and disk that a run will take, from a few clips sent through its real steps."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import pyarrow as pa
import torch

from wherewhen_audit.allocation import allocated_cores
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.models.devices import visible_gpus
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.check.findings import Finding, Level
from wherewhen_audit.pipeline.engine.host import Host
from wherewhen_audit.pipeline.engine.work import Call
from wherewhen_audit.pipeline.inputs.inputs import Inputs
from wherewhen_audit.pipeline.inputs.plan import leading_head, masks_expected
from wherewhen_audit.pipeline.steps.explain import Explain
from wherewhen_audit.pipeline.steps.step import BatchStep, Item, Settings, Setup
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.tables import PLAN, Row
from wherewhen_audit.text import duration

_TIMED_STEPS = 3


@dataclass(frozen=True)
class Cost:
    """Of one clip in one step."""

    seconds: float
    size_bytes: float


def rehearsed(
    host: Host, step: BatchStep, settings: Settings, clips: Sequence[Clip], frames: np.ndarray
) -> tuple[list[Row], Cost]:
    started = time.perf_counter()
    call = Call(Setup.of(step, settings), [Item(clip, None) for clip in clips], [])
    rows = cast(list[Row], host.compute(call, list(frames)))
    seconds = time.perf_counter() - started
    # Logits and encoded masks hardly compress, so their size in memory is their size on disk.
    return rows, Cost(seconds / len(rows), pa.Table.from_pylist(rows, step.table.schema).nbytes / len(rows))


def rehearsed_masks(host: Host, clips: Sequence[Clip], frames: np.ndarray, config: RunConfig) -> tuple[list[Row], Cost]:
    """Finds masks with the fast preset. The cost of another preset adds its steps, of which only a few are timed."""
    assert host.model is not None
    explain, quick = Explain(), host.model.quick  # tuning happens once a run, so it is not timed
    rows, cost = rehearsed(host, explain, explain.method_settings("fast", config.seed), clips, frames)
    if config.preset == "fast":
        return rows, cost
    video = as_video(frames, host.device).requires_grad_()
    started = time.perf_counter()
    for _ in range(_TIMED_STEPS):
        score = torch.cat([logits.amax(1) for logits in quick(video).values()]).sum()
        torch.autograd.grad(score, video)[0].sum().item()  # waits for a GPU
    step_seconds = (time.perf_counter() - started) / _TIMED_STEPS / len(rows)
    steps = explain.method_settings(config.preset, config.seed)["steps"]
    return rows, replace(cost, seconds=cost.seconds + steps * step_seconds)


def forecast(
    config: RunConfig,
    inputs: Inputs,
    plan: Sequence[Clip],
    device: torch.device,
    decode_seconds: float,
    screening: Cost,
    masks: Cost | None,
) -> Iterator[Finding]:
    """`plan` holds the clips that are present, and `decode_seconds` is for one clip on one core."""
    if device.type == "cuda":
        workers = 1 if config.in_process else min(config.workers or visible_gpus(), visible_gpus())
        hardware = f"{workers} x {torch.cuda.get_device_name(device)}"
    else:
        workers, hardware = 1, f"{torch.get_num_threads()} CPU thread{'s' * (torch.get_num_threads() > 1)}"

    def step_seconds_of(cost: Cost, clips: int) -> float:
        if device.type == "cuda":  # decoding keeps ahead on the CPUs
            return clips * max(cost.seconds / workers, decode_seconds / allocated_cores())
        return clips * (cost.seconds + decode_seconds / torch.get_num_threads())

    seconds = step_seconds_of(screening, len(plan))
    parts = [f"{duration(seconds)} to screen {len(plan):,} clips"]
    size_bytes = len(plan) * (screening.size_bytes + pa.Table.from_pylist([asdict(plan[0])], PLAN).nbytes)
    if masks:
        count = _mask_count(config, inputs, plan)
        parts.append(f"{duration(step_seconds_of(masks, count))} for {count:,} mask pairs")
        seconds += step_seconds_of(masks, count)
        size_bytes += count * masks.size_bytes
    elsewhere = " The cluster's own speed was not measured." if config.address else ""
    yield Finding("ok", "Time", f"About {duration(seconds)} on {hardware}: {' and '.join(parts)}.{elsewhere}")
    yield _disk(config.run_location, size_bytes)


def _mask_count(config: RunConfig, inputs: Inputs, plan: Sequence[Clip]) -> int:
    head, per_class = leading_head(inputs.card.class_counts), config.masks_per_class
    if per_class != "all" and not any(head in clip.labels for clip in plan):
        per_class *= inputs.card.class_counts[head]  # they go by their predictions, which may be of any class
    return masks_expected(plan, head, (), per_class)


def _disk(out: str, size_bytes: float) -> Finding:
    text = f"About {max(size_bytes / 1e6, 0.1):,.1f} MB of results in {out}"
    if "://" in out:
        return Finding("ok", "Disk", f"{text}.")
    path = Path(out).absolute()
    nearest = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        return Finding("problem", "Disk", f"{text}, but {nearest} is not a folder that you can write to. Change --out.")
    free_bytes = shutil.disk_usage(nearest).free
    level: Level = "ok" if free_bytes > size_bytes else "problem"
    return Finding(level, "Disk", f"{text}, where {free_bytes / 1e9:,.1f} GB is free.")
