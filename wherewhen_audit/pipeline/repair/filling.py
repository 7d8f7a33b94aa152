"""Segments a whole training set ahead of its first epoch, in this process or on Ray. The same call resumes."""

from collections.abc import Iterator

from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.models.devices import choose_device
from wherewhen_audit.pipeline.inputs.config_file import build_config
from wherewhen_audit.pipeline.progress import terminal_progress
from wherewhen_audit.pipeline.repair.segment_cache import SegmentCache
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.run_record import TORCH_DATASET
from wherewhen_audit.text import counted

_CLIPS_AT_A_TIME = 4


def fill_cache(cache: SegmentCache, workers: int | None, address: str | None, device: str) -> None:
    options = {
        "dataset": TORCH_DATASET,
        "workers": workers or (None if address else workers),
        "address": address,
        "device": device,
    }
    config = build_config(None, {name: value for name, value in options.items() if value is not None})
    total, faults = len(cache.videos.form.dataset), list[str]()
    # A clip that has an entry is still read, to see that it fits.
    batches = [list(range(total)[start : start + _CLIPS_AT_A_TIME]) for start in range(0, total, _CLIPS_AT_A_TIME)]
    with terminal_progress() as progress:
        progress.begin("Segmenting", total, 0)
        progress.working()
        for batch, failed in _filled(cache, batches, config):
            faults += failed
            progress.advance(len(batch), len(failed))
        progress.end()
        if faults:
            progress.note(f"{counted(len(faults), 'clip')} failed, such as: {faults[0]}")
    if len(cache.lacking()) > len(faults):
        raise RunStoppedError(
            f"The workers' masks are not in {cache.folder}. Give a cache on a disk that all nodes share."
        )
    if len(faults) == total:
        raise RunStoppedError(f"No clip could be segmented. {faults[0]}")


def _filled(cache: SegmentCache, batches: list[list[int]], config: RunConfig) -> Iterator[tuple[list[int], list[str]]]:
    if config.in_process:
        device = str(choose_device(config.device))
        return ((batch, cache.fill(batch, device)) for batch in batches)
    from wherewhen_audit.pipeline.engine.ray.spread import spread_over_workers

    return spread_over_workers(cache.fill, batches, config)
