"""Why does the model give one clip this answer? The clip is scored again under each edit."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from wherewhen_audit.cues.backdrop import opacity, without
from wherewhen_audit.cues.counterfactual import counterfactual
from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.default_device import cpu_by_default
from wherewhen_audit.errors import AuditError, ClipError
from wherewhen_audit.method.masks.explain import explain_tensor
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.devices import device_of
from wherewhen_audit.models.diagnosis import Diagnosis, without_masks_note
from wherewhen_audit.models.scorer import Scorer
from wherewhen_audit.models.videos import as_frames
from wherewhen_audit.pipeline.inputs.inputs import Live
from wherewhen_audit.pipeline.repair.audit_again import audited_model, require_same_model
from wherewhen_audit.pipeline.repair.footage import AuditedClips
from wherewhen_audit.pipeline.repair.swapper import Swapper
from wherewhen_audit.pipeline.steps.reels import MOST_REEL_FRAMES
from wherewhen_audit.pipeline.steps.rows import jpeg
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.figures.evidence import UNINFORMATIVE
from wherewhen_audit.reports.stored_cues import stored_cues
from wherewhen_audit.reports.why import ClipAnswers, Illustration
from wherewhen_audit.schemas.mask_codec import StoredMasks
from wherewhen_audit.schemas.model_card import LABEL_SEPARATOR, ModelCard
from wherewhen_audit.schemas.tables import Row

_PICTURE_PIXELS = 160
# An error that the run has tried gets the same donors again, so that the answers are those of `explained_errors`.
_TRIED = """
    select cue_id, is_added, donor_clip_ids from latest_corrections join tried_cues using (proposal_id, name)
    where clip_id = ? and error is null
"""


class _Variant(NamedTuple):
    edit: str
    description: str
    video: Tensor | None  # None if it cannot be made, which the description then explains
    control: Tensor | None = None
    cue_id: str | None = None
    head: str | None = None  # if it is about one alone


@cpu_by_default()
def answer_why(
    run: StoredRun, clip_id: str, live: Live, masks: bool | None, root: str | None, changes: dict[str, Any]
) -> ClipAnswers:
    run.require_audit("why")
    clip_id, card = run.clip(clip_id).clip_id, run.record.model
    clips = AuditedClips(run, live.dataset, root)
    if (clip := clips.by_id.get(clip_id)) is None:
        raise AuditError(f"The clip {clip_id!r} was not screened. The view clips says why.")
    swapper = Swapper(run, clips)
    try:
        shot = swapper.parted(clip, *clips.read(clip))
    except ClipError as error:
        raise AuditError(f"{error} If the videos have moved, give their folder with --root.") from None
    with audited_model(run, live, changes | ({"root": root} if root else {})) as model:
        require_same_model(run, model, shot)
        rows, jpegs, frames = [], [], min(shot.shape[0], MOST_REEL_FRAMES)
        for one in (*_without_motion(shot), *_parts_alone(shot), *_cue_edits(run, clip, shot, swapper)):
            edited, control = (_answers(model, card, clip, video) for video in (one.video, one.control))
            for head in [one.head] if one.head else card.class_names:
                about = {"edit": one.edit, "description": one.description, "head": head, "label": clip.labels.get(head)}
                under_control = {"control_predicted": control.get(head, {}).get("predicted"), "cue_id": one.cue_id}
                rows.append(about | edited.get(head, {}) | under_control)
                jpegs.append(None if one.video is None else jpeg(one.video, frames, _PICTURE_PIXELS))
        pair, note = _mask_pair(run, model, shot, masks)
    return ClipAnswers.of(run, clip_id, rows, Illustration(jpegs, frames, as_frames(shot.video), pair, note))


def _without_motion(shot: Shot) -> Iterator[_Variant]:
    video = shot.video
    yield _Variant("intact", "Intact", video)
    yield _Variant("frozen", "Frozen at its middle frame", video[:, video.shape[1] // 2, None].expand_as(video))
    yield _Variant("reversed", "Reversed", video.flip(1))


def _parts_alone(shot: Shot) -> Iterator[_Variant]:
    if (parts := shot.parts) is None:
        yield _Variant("actor_alone", "The actor alone: no actor was found", None)
        yield _Variant("scene_alone", "The scene alone: no actor was found", None)
        return
    grey = shot.video.mean().expand_as(shot.video)  # as bright as the clip, so that a dark one stays dark
    yield _Variant("actor_alone", "The actor alone, on grey", torch.lerp(grey, shot.video, opacity(shot, parts.both)))
    yield _Variant("scene_alone", "The scene alone", without(shot, parts, parts.both, torch.zeros_like(parts.both)))


def _cue_edits(run: StoredRun, clip: Clip, shot: Shot, swapper: Swapper) -> Iterator[_Variant]:
    """The cues of the labelled and the predicted class, and any other that is found in the clip."""
    card = run.record.model
    predicted = {
        row["head"]: row["predicted"] for row in run.rows("from predictions where clip_id = ?", [clip.clip_id])
    }
    tried = {(row["cue_id"], row["is_added"]): row["donor_clip_ids"] for row in run.rows(_TRIED, [clip.clip_id])}
    for one in stored_cues(run)[0]:
        is_label, is_answer = (
            one.class_name in card.classes_in(one.head, side.get(one.head, "")) for side in (clip.labels, predicted)
        )
        cue, swaps = one.cue, one.cue.kind.swaps
        if not one.in_data or not (is_label or is_answer or (cue.can_be_recognised and not swaps)):
            continue
        for is_added in (False, True) if is_label and not is_answer else (False,):
            givers = tried.get((one.cue_id, is_added))
            if swaps and not givers:
                pair = swapper.donors(one.head, swaps).of_counterfactual(clip, one.class_name, is_added)
                givers = [giver.clip_id for giver in pair]
            donors = [found for giver in givers or () if (found := swapper.donor_shot(giver))]
            made = counterfactual(cue, shot, donors, is_added=is_added)
            edit, words = (
                "with_cue" if is_added else "without_cue",
                f"{'With' if is_added else 'Without'} {cue.description} of {one.class_name}",
            )
            if made and (is_added or is_answer or not swaps):
                yield _Variant(edit, words, made.edited, made.control(), one.cue_id, one.head)
            elif is_answer:
                yield _Variant(
                    edit,
                    f"{words}: {'no swap can be made' if swaps else 'the clip lacks it'}",
                    None,
                    None,
                    one.cue_id,
                    one.head,
                )


@torch.no_grad()
def _answers(model: Classifier, card: ModelCard, clip: Clip, video: Tensor | None) -> dict[str, Row]:
    """By head. One whose scores are not finite has none."""
    answers: dict[str, Row] = {}
    for head, [logits] in (
        {} if video is None else Scorer(model)(video.clamp(0, 1)[None].to(device_of(model)))
    ).items():
        names, is_multi_label = card.class_names[head], head in card.multi_label_heads
        chances = (logits.sigmoid() if is_multi_label else logits.softmax(0)).cpu().numpy()
        called = np.flatnonzero(chances > 0.5) if is_multi_label else [chances.argmax()]
        predicted, label = LABEL_SEPARATOR.join(names[index] for index in called), clip.labels.get(head)
        own = [float(chances[names.index(name)]) for name in card.classes_in(head, label or "") if name in names]
        if np.isfinite(chances).all():
            answers[head] = {"predicted": predicted, "correct": None if label is None else predicted == label}
            if card.has_scores:
                answers[head] |= {"probability": float(chances.max()), "label_probability": min(own, default=None)}
    return answers


def _mask_pair(run: StoredRun, model: Classifier, shot: Shot, is_wanted: bool | None) -> tuple[StoredMasks | None, str]:
    """With a remark. By default they are made if the run makes masks."""
    if is_wanted is False:
        return None, ""
    for row in run.rows("select informative from explanations where clip_id = ?", [shot.clip_id]):
        return run.mask_stack([shot.clip_id])[0], UNINFORMATIVE * (row["informative"] is False)
    if is_wanted is None and not run.record.masks_planned:
        if any(without_masks_note("") in note for note in run.record.notes):
            return None, "The model has no gradients, and so no masks."
        return None, "The run has no masks. To make this clip's, give --masks, or masks=True."
    video, options = shot.video[None].to(device_of(model)), run.record.invocations[-1].options
    Diagnosis(model, video).require_gradient()
    checked = explain_tensor(model, video, options.get("preset", "fast"), options.get("seed", 0))
    masks, informative = checked.masks, bool(checked.is_informative[0])
    appearance, motion, keep = (one[0].cpu().numpy() for one in (masks.appearance, masks.motion, masks.keep))
    return StoredMasks(appearance, motion, keep, informative), UNINFORMATIVE * (not informative)
