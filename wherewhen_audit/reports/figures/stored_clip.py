"""One clip of a stored run, ready to be drawn."""

from dataclasses import dataclass, replace

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.errors import AuditError
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.queries.sharing import Pathless
from wherewhen_audit.reports.figures.clip_figure import Answer, ClipFigure
from wherewhen_audit.reports.figures.evidence import DEFAULT_BLUR_SIGMA_SHARE, UNINFORMATIVE, Evidence, draw_evidence
from wherewhen_audit.reports.figures.footage import Footage, kept_footage, read_footage
from wherewhen_audit.schemas.mask_codec import StoredMasks
from wherewhen_audit.schemas.model_card import AS_GIVEN, Sampling
from wherewhen_audit.storage import files


@dataclass(frozen=True)
class StoredClip:
    clip: Clip
    sampling: Sampling
    frame_times: list[float] | None
    content_hash: str | None
    blur_sigma_share: float
    jpeg_frames: list[bytes] | None = None

    def footage(self) -> Footage:
        if self.sampling.frame_rule == AS_GIVEN:
            return kept_footage(self.jpeg_frames)
        return read_footage(self.clip, self.sampling, self.frame_times, self.content_hash)

    def evidence(self, masks: StoredMasks, footage: Footage, height_pixels: int = 224) -> Evidence:
        return draw_evidence(
            masks.appearance,
            masks.motion,
            masks.keep,
            footage.frames,
            informative=masks.informative,
            frame_times=self.frame_times,
            height_pixels=height_pixels,
            blur_sigma_share=self.blur_sigma_share,
        )


def find_clips(run: StoredRun, clip_ids: list[str], root: str | None = None) -> dict[str, StoredClip]:
    """`root` is where the dataset is now, if it has moved."""
    record = run.record
    if root is not None and not files.is_folder(files.absolute(root)):
        raise AuditError(f"--root {root} is not a folder. Give the one that holds what {record.dataset.root} held.")
    blur_sigma_share = record.current_settings("explain").get("blur_sigma_share", DEFAULT_BLUR_SIGMA_SHARE)
    query = "select clip_id, frame_times, content_hash from latest_screen where list_contains(?::varchar[], clip_id)"
    signs = {row["clip_id"]: (row["frame_times"], row["content_hash"]) for row in run.rows(query, [clip_ids])}
    query = "from stored_jpeg_frames where list_contains(?::varchar[], clip_id) and jpeg_frames is not null"
    kept = {row["clip_id"]: row["jpeg_frames"] for row in run.rows(query, [clip_ids])}
    return {
        clip_id: StoredClip(
            relocated(run.clip(clip_id), record.dataset.root, root),
            record.model.sampling,
            *signs.get(clip_id, (None, None)),
            blur_sigma_share,
            kept.get(clip_id),
        )
        for clip_id in clip_ids
    }


def relocated(clip: Clip, old_root: str, new_root: str | None) -> Clip:
    prefix = old_root.rstrip("/") + "/"
    if new_root is None or not clip.path.startswith(prefix):
        return clip
    return replace(clip, path=files.join(files.absolute(new_root), clip.path.removeprefix(prefix)))


def stored_figure(run: StoredRun, clip_id: str, root: str | None = None) -> ClipFigure:
    [masks] = run.mask_stack([clip_id])
    stored = find_clips(run, [clip_id], root)[clip_id]
    footage = stored.footage()
    answers = run.rows(
        "select head, predicted, intact_probability, masked_predicted, masked_probability, label "
        "from explanation_targets where clip_id = ? order by head = 'noun', head",
        [clip_id],
    )
    warnings = [f"Only the masks are drawn. {footage.problem}"] if footage.problem else []
    warnings += [UNINFORMATIVE] * (masks.informative is False)
    title = Pathless(run.database.snapshot)(clip_id)
    return ClipFigure(title, stored.evidence(masks, footage), [Answer(**row) for row in answers], warnings)
