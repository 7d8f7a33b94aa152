"""What each piece of a run's work costs here, from a few clips sent through it."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar, cast

import numpy as np
import pyarrow as pa
import torch

from wherewhen_audit.cues.kinds.camera import Shake
from wherewhen_audit.cues.proposing import proposed_kinds
from wherewhen_audit.cues.registry import KINDS
from wherewhen_audit.cues.shot import Shot, stored_parts
from wherewhen_audit.cues.transplant import Transplant
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.frames import DecodedClip
from wherewhen_audit.errors import ClipError
from wherewhen_audit.models.segmenters.segmenter import locate_segmenter
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.engine.host import Host
from wherewhen_audit.pipeline.engine.work import Call
from wherewhen_audit.pipeline.inputs.inputs import Inputs
from wherewhen_audit.pipeline.inputs.segmenter_choice import choose_segmenter
from wherewhen_audit.pipeline.inputs.segmenting import segmented
from wherewhen_audit.pipeline.steps.cue_sample import OTHER_CLIPS, OWN_CLIPS
from wherewhen_audit.pipeline.steps.explain import Explain
from wherewhen_audit.pipeline.steps.step import BatchStep, Item, Settings, Setup
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.segments import MOTION
from wherewhen_audit.schemas.tables import Row

_TIMED_STEPS, _SEGMENTED_CLIPS = 3, 8

Result = TypeVar("Result")


@dataclass(frozen=True)
class Cost:
    seconds: float = 0.0  # on the clock, in this process
    cpu_seconds: float = 0.0
    size_bytes: float = 0.0  # of what is stored

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.seconds + other.seconds, self.cpu_seconds + other.cpu_seconds, self.size_bytes + other.size_bytes
        )

    def __mul__(self, times: float) -> "Cost":
        return Cost(self.seconds * times, self.cpu_seconds * times, self.size_bytes * times)


@dataclass(frozen=True)
class CueCosts:
    """Of one each."""

    segmenting: Cost = Cost()
    has_network: bool = False  # to segment with
    parted: Mapping[str, float] = field(default_factory=dict)  # the share of the clips that have each part
    measuring: Cost = Cost()  # of a clip, once for all the samples that it is in
    proposing: Cost = Cost()  # of a class
    edit: Cost = Cost()
    swaps: Mapping[str, Cost] = field(default_factory=dict)  # by part


def timed(work: Callable[[], Result], count: int = 1) -> tuple[Result, Cost]:
    """With the cost of each of its `count` pieces."""
    started, cpu_started = time.perf_counter(), time.process_time()
    result = work()
    return result, Cost(time.perf_counter() - started, time.process_time() - cpu_started) * (1 / max(1, count))


def rehearsed(
    host: Host, step: BatchStep, settings: Settings, clips: Sequence[Clip], frames: np.ndarray
) -> tuple[list[Row], Cost]:
    call = Call(Setup.of(step, settings), [Item(clip, None) for clip in clips], [])
    rows, cost = timed(lambda: cast(list[Row], host.compute(call, list(frames))), len(clips))
    # A run's parts hold many rows, so a file's own overhead is left out.
    table = pa.Table.from_pylist(rows, step.table.schema)
    return rows, cost + Cost(size_bytes=len(pa.compress(table.to_batches()[0].serialize(), "zstd")) / len(rows))


@torch.no_grad()
def rehearsed_pass(host: Host, frames: np.ndarray) -> Cost:
    assert host.model is not None
    score, video = host.model.exact, as_video(frames, host.device)
    logits, cost = timed(lambda: [one.cpu() for one in score(video).values()], len(frames))
    return cost + Cost(size_bytes=logits[0][0].nbytes)


def rehearsed_masks(host: Host, clips: Sequence[Clip], frames: np.ndarray, config: RunConfig) -> tuple[list[Row], Cost]:
    """Finds masks with the fast preset. The cost of another preset adds its steps, of which only a few are timed."""
    assert host.model is not None
    explain, quick, _ = Explain(), host.model.quick, host.model.takes_soft_slopes  # tuning happens once a run
    rows, cost = rehearsed(host, explain, explain.method_settings("fast", config.seed), clips, frames)
    if config.preset == "fast":
        return rows, cost
    video = as_video(frames, host.device).requires_grad_()

    def descend() -> None:
        for _ in range(_TIMED_STEPS):
            score = torch.cat([logits.amax(1) for logits in quick(video).values()]).sum()
            torch.autograd.grad(score, video)[0].sum().item()  # waits for a GPU

    steps = explain.method_settings(config.preset, config.seed)["steps"]
    return rows, cost + timed(descend, _TIMED_STEPS * len(rows))[1] * steps


@torch.no_grad()
def rehearsed_cues(
    config: RunConfig, inputs: Inputs, seen: Sequence[tuple[Clip, DecodedClip]], device: torch.device
) -> CueCosts:
    """The clips stand in for a class's sample, whatever their labels."""
    seen, rows = seen[: OWN_CLIPS + OTHER_CLIPS], dict[str, Row]()
    frames = {clip.clip_id: decoded.frames for clip, decoded in seen}
    clips = [clip for clip, _ in seen]
    choice, _ = choose_segmenter(config, inputs, None, clips, lambda clip: frames[clip.clip_id], nullcontext)  # type: ignore[arg-type]
    network = None if choice.used == MOTION else locate_segmenter(choice.used).load(device)

    def shots() -> list[Shot]:
        return [
            Shot(name, name, partial(as_video, own), segmenter=partial(stored_parts, rows.get(name)))
            for name, own in frames.items()
        ]

    def segment(clip: Clip, decoded: DecodedClip, shot: Shot) -> Row:
        try:
            return segmented(shot, inputs.given_masks.of(clip, decoded.all_columns), network)
        except ClipError:  # it fails alone, in the run
            return {"parts": [], "masks": None}

    some = list(zip(seen, shots(), strict=True))[:: -(-len(seen) // _SEGMENTED_CLIPS) if network else 1]
    found, segmenting = timed(lambda: {shot.clip_id: segment(*one, shot) for one, shot in some}, len(some))
    rows |= found
    parted = Counter(part for row in rows.values() for part in row["parts"])
    stored = Cost(size_bytes=sum(len(row["masks"] or b"") for row in rows.values()) / len(rows))

    sample, kinds = shots(), [one for one in KINDS.values() if one.kind.origin == "pixels"]
    own_count = max(1, len(sample) * OWN_CLIPS // (OWN_CLIPS + OTHER_CLIPS))
    propose = partial(proposed_kinds, sample[:own_count], sample[own_count:], kinds)
    first, again = (timed(propose, len(sample))[1] for _ in range(2))
    shake = Shake("", 0.01, is_in_the_class=False)
    return CueCosts(
        segmenting + stored,
        network is not None,
        {part: count / len(rows) for part, count in parted.items()},
        first + again * -1 if first.cpu_seconds > again.cpu_seconds else Cost(),
        again * (OWN_CLIPS + OTHER_CLIPS),
        timed(lambda: [shake.added_to(shot) and None for shot in sample], len(sample))[1],
        {
            kind.kind.swaps: _swap_cost(kind, sample)
            for kind in kinds
            if issubclass(kind, Transplant) and kind.kind.swaps
        },
    )


def _swap_cost(kind: type[Transplant], shots: Sequence[Shot]) -> Cost:
    cue, parted = kind("", torch.empty(0), torch.empty(0)), [shot for shot in shots if shot.parts][:_SEGMENTED_CLIPS]
    made, cost = timed(lambda: [bool((given := cue.with_footage_of(one)) and given.added_to(one)) for one in parted])
    return cost * (1 / max(1, sum(made)))
