"""The time and disk that a run will take: its workload at the rehearsed costs, on its hardware."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch

from wherewhen_audit.allocation import allocated_cores
from wherewhen_audit.models.devices import visible_gpus
from wherewhen_audit.pipeline.check.findings import Finding, Level
from wherewhen_audit.pipeline.check.rehearsal import Cost, CueCosts
from wherewhen_audit.pipeline.check.workload import Workload
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.text import counted, duration

_FIXED_SECONDS, _RAY_SECONDS, _NETWORK_SECONDS = 12, 12, 15  # the last is for loading the segmenter and the namer


@dataclass(frozen=True)
class Costs:
    """Of one each."""

    decoding: Cost
    screening: Cost
    model_pass: Cost
    masks: Cost | None
    cues: CueCosts


@dataclass(frozen=True)
class Hardware:
    gpus: int
    cores: int
    in_process: bool

    @classmethod
    def of(cls, config: RunConfig, device: torch.device) -> "Hardware":
        gpus = 1 if config.in_process else min(config.workers or visible_gpus(), visible_gpus())
        return cls(gpus * (device.type == "cuda"), allocated_cores(), config.in_process)

    def seconds(self, on_device: Cost, on_cores: Cost) -> float:
        if self.gpus:  # the cores work beside it, but for the one that drives it
            return max(on_device.seconds / self.gpus, on_cores.cpu_seconds / max(1, self.cores - self.gpus))
        both = on_device + on_cores
        return max(both.cpu_seconds / self.cores, both.seconds if self.in_process else on_device.seconds / self.cores)


class StepForecast(NamedTuple):
    words: str
    seconds: float
    size_bytes: float = 0.0


def forecast_steps(work: Workload, costs: Costs, hardware: Hardware) -> list[StepForecast]:
    def step(words: str, on_device: Cost, on_cores: Cost) -> StepForecast:
        return StepForecast(words, hardware.seconds(on_device, on_cores), (on_device + on_cores).size_bytes)

    cues, decoding = costs.cues, Cost(cpu_seconds=costs.decoding.seconds)  # which runs beside the model
    steps = [step(f"to screen {counted(work.clips, 'clip')}", costs.screening * work.clips, decoding * work.clips)]
    idle_seconds = 0.0
    if work.segmented_clips:
        segmenting = cues.segmenting * work.segmented_clips
        on_device, on_cores = (segmenting, Cost()) if cues.has_network else (Cost(), segmenting)
        steps.append(step(f"to segment {counted(work.segmented_clips, 'clip')}", on_device, on_cores))
    if work.classes:
        swaps = work.swaps
        trials = work.edits + sum(swaps.values())
        edits = sum((cues.swaps.get(part, Cost()) * count for part, count in swaps.items()), cues.edit * work.edits)
        proposing = cues.proposing * work.classes + cues.measuring * work.proposing_clips
        steps += [
            step(f"to propose the cues of {counted(work.classes, 'class', 'classes')}", Cost(), proposing),
            step(f"for about {round(trials, -1):,} trials", costs.model_pass * trials, edits),
        ]
        if hardware.gpus:
            idle_seconds = steps[-2].seconds + steps[-1].seconds - costs.model_pass.seconds * trials / hardware.gpus
    if costs.masks:
        masks = step(f"for {counted(work.masks, 'mask pair')}", costs.masks * work.masks, Cost())
        steps.append(masks._replace(seconds=max(0, masks.seconds - idle_seconds)))  # they fill that time
    fixed_seconds = _FIXED_SECONDS + _RAY_SECONDS * (not hardware.in_process) + _NETWORK_SECONDS * cues.has_network
    return [*steps, StepForecast("to start and to write the report", fixed_seconds)]


def forecast(config: RunConfig, work: Workload, costs: Costs, device: torch.device) -> Iterator[Finding]:
    hardware = Hardware.of(config, device)
    steps, machine = forecast_steps(work, costs, hardware), counted(hardware.cores, "core")
    machine = f"{hardware.gpus} x {torch.cuda.get_device_name(device)} and {machine}" if hardware.gpus else machine
    parts = ", ".join(f"{duration(one.seconds)} {one.words}" for one in steps)
    elsewhere = " The cluster's own speed was not measured." if config.address else ""
    yield Finding(
        "ok", "Time", f"About {duration(sum(one.seconds for one in steps))} on {machine}: {parts}.{elsewhere}"
    )
    yield _disk(config.run_location, sum(one.size_bytes for one in steps))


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
