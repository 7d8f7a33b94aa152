"""Clips as a stored run's model saw them, read again in this process."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.frames import DecodedClip, FrameSource
from wherewhen_audit.datasets.hub_videos import has_video_files
from wherewhen_audit.datasets.stream_reader import is_stream
from wherewhen_audit.datasets.video.decode import VideoFiles
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.engine.decoding import decode_batch
from wherewhen_audit.pipeline.engine.work import Failure
from wherewhen_audit.pipeline.inputs.python_call import read_call
from wherewhen_audit.pipeline.inputs.streams import kept_sample
from wherewhen_audit.pipeline.inputs.torch_inputs import TorchInputs
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.figures.stored_clip import relocated
from wherewhen_audit.schemas.config import DATASET_FORM_OPTIONS
from wherewhen_audit.schemas.run_record import TORCH_DATASET, RunRecord
from wherewhen_audit.schemas.signatures import same_signature
from wherewhen_audit.schemas.tables import Row

_SCREENED = """
    select stored_plan.*, struct_pack(frame_times, item_signature, content_hash) as signs
    from stored_plan join latest_screen using (clip_id) where error is null order by clip_id
"""


class AuditedClips:
    """Those that were screened. Other frames than the run had are refused."""

    def __init__(self, run: StoredRun, data: Any, root: str | None, frames: FrameSource | None = None) -> None:
        """`data` is the torch Dataset, if the run was made from one. `root` is where its videos have moved to."""
        rows = run.rows(_SCREENED)
        self.frames = frames or _frame_source(run, data)
        self._signs = {row["clip_id"]: row.pop("signs") for row in rows}
        self.by_id = {row["clip_id"]: relocated(Clip(**row), run.record.dataset.root, root) for row in rows}

    def require_same(self, clip: Clip, columns: Row) -> None:
        then = self._signs[clip.clip_id]
        if not (
            same_signature(then["item_signature"], columns["item_signature"])
            if then["item_signature"]
            else then["frame_times"] == columns["frame_times"]
            and then["content_hash"] in (None, columns["content_hash"])
        ):
            raise AuditError(f"{clip.path} gives other frames than the run screened. Give the data that it had.")

    def read(self, clip: Clip) -> tuple[Shot, Row]:
        """With the columns that came with the frames. Raises ClipError."""
        [read] = self.frames.read([clip])
        if not isinstance(read, DecodedClip):
            raise read
        self.require_same(clip, columns := {"frame_times": read.frame_times} | read.columns)
        return Shot(clip.clip_id, clip.source_group, as_video(read.frames)), columns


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


def audited_dataset(run: StoredRun, data: Any) -> Any:
    """What the run read of `data`: a stream's sample, or no Dataset at all if it only lists files."""
    if data is None or is_stream(data):
        return kept_sample(run.folder) or data
    return None if has_video_files(data) else data


def _frame_source(run: StoredRun, data: Any) -> FrameSource:
    record, data = run.record, audited_dataset(run, data)
    if (record.dataset.name == TORCH_DATASET) != (data is not None):
        remedy = "a torch Dataset. In Python, give it as data=dataset" if data is None else "files. Leave data out"
        raise AuditError(f"{run.folder.location} was made from {remedy}.")
    if data is None:
        return VideoFiles(record.model.sampling)
    config, live = read_call(None, data, recorded_options(record, DATASET_FORM_OPTIONS))
    return TorchInputs(live.dataset, config).items
