"""Clips as a stored run's model saw them, read again in this process."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.frames import FrameSource
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.engine.decoding import decode_batch
from wherewhen_audit.pipeline.engine.work import Failure
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import Row


def recorded_options(record: RunRecord, names: Sequence[str]) -> dict[str, Any]:
    options = record.invocations[-1].options
    return {name: options[name] for name in names if options.get(name) is not None}


def shots_of(
    clips: Sequence[Clip], frames: FrameSource, title: str, progress: Progress
) -> Iterator[tuple[Clip, Shot, Row]]:
    """With the columns that came with the frames. A clip that cannot be read is named and left out."""
    progress.begin(title, len(clips), 0)
    progress.working()
    for clip in clips:
        pixels, report = decode_batch([clip], frames)
        if isinstance(outcome := report.outcomes[0], Failure):
            progress.note(f"Left out: {outcome.message}")
        else:
            yield clip, Shot(clip.clip_id, clip.source_group, as_video(np.asarray(pixels[0]))), outcome[1]
        progress.advance(1, isinstance(outcome, Failure))
    progress.end()
