"""A few screened clips of each class, read and scored again. Hashes miss what code does, and what a Dataset holds."""

import random
from collections.abc import Collection

import numpy as np
import torch

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.frames import DecodedClip, frames_checksum
from wherewhen_audit.datasets.torch_items import TorchItems
from wherewhen_audit.errors import ClipError, RunStoppedError
from wherewhen_audit.models.devices import choose_device, device_of
from wherewhen_audit.models.precision import AUTO_TOLERANCE
from wherewhen_audit.models.scorer import Scorer
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.inputs.inputs import Inputs
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import LABEL_SEPARATOR, ModelCard
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.signatures import same_signature
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.ledger import intact_logits, screened_items
from wherewhen_audit.storage.run_folder import RunFolder
from wherewhen_audit.text import changed, describe

_FEWEST_CLIPS = 8
# By how much of the model its hash leaves out. A live one's code has no hash at all, so it gets every class.
_MOST_SCORED = {"checkpoint": 4, "huggingface": 4, "onnx": 4, "code": 32, "plugin": 32, "encoder": 0}
_LOWERED_TOLERANCE = 0.1  # of the logits' range, between float32 and a 16-bit precision


def witness_differences(
    folder: RunFolder, record: RunRecord, inputs: Inputs, config: RunConfig, screened: Collection[str]
) -> list[str]:
    clips = [c for c in inputs.clips if c.clip_id in screened and c.clip_id not in inputs.dataset.absent_clip_ids]
    items = screened_items(folder, record.current.get("screen", "")) if inputs.item_labels else {}
    if inputs.item_labels:
        clips, _ = inputs.item_labels.applied(clips, items)
    witnesses = _one_of_each_class(clips, seed=len(record.invocations))
    most = _FEWEST_CLIPS if inputs.card.family == "function" else _MOST_SCORED.get(inputs.recipe.source.kind)
    scored = {clip.clip_id for clip in witnesses[:most]}  # a function's answers may be paid for
    stored, errors = intact_logits(folder, record, scored) if scored else {}, []
    for clip in (clip for clip in witnesses if items or clip.clip_id in scored):
        [decoded] = inputs.frames.read([clip])
        if items and (found := _item_differences(clip, decoded, items[clip.clip_id], inputs)):
            return found
        if clip.clip_id in scored and isinstance(decoded, DecodedClip):
            try:
                now = _logits(inputs, config, decoded)
            except RunStoppedError:
                raise
            except Exception as error:  # the model is not our code
                return [f"the model scored {clip.path}, and now fails on it ({describe(error)})"]
            moved = np.max([np.abs(now[head] - stored[clip.clip_id, head][1]).max() for head in now])
            has_same_frames = stored[clip.clip_id, next(iter(now))][0] == frames_checksum(decoded.frames)
            errors.append((np.nan_to_num(moved, nan=np.inf), has_same_frames, clip.path))
    if not errors:
        is_unchecked = screened and record.model.form is None  # nothing else says how the model was fed
        return ["none of the screened clips can be read, so nothing shows that the model scores them alike"] * bool(
            is_unchecked and inputs.kind == "audit"
        )
    scale = max(1e-6, float(np.ptp(np.concatenate([logits for _, logits in stored.values()]))))
    # Another decoder rounds a few pixels otherwise, which may move one clip's scores, but not most.
    typical = sorted(errors)[len(errors) // 2]
    moved, _, path = max([typical, *(one for one in errors if one[1])])
    return [f"the model's scores of {path} have moved by {moved / scale:.0%} of their range"] * bool(
        moved > score_tolerance(record.model) * scale
    )


def score_tolerance(card: ModelCard) -> float:
    """As a share of the logits' range."""
    return AUTO_TOLERANCE if card.precision == "float32" else _LOWERED_TOLERANCE


def _one_of_each_class(clips: list[Clip], seed: int) -> list[Clip]:
    """Other clips for each command, so that what one resume misses, the next may see."""
    seen, chosen, others = set[tuple[str, str]](), list[Clip](), list[Clip]()
    for clip in random.Random(seed).sample(clips, len(clips)):
        own = {(head, name) for head, label in clip.labels.items() for name in label.split(LABEL_SEPARATOR)}
        (others if own <= seen else chosen).append(clip)
        seen |= own
    return chosen + others[: max(0, _FEWEST_CLIPS - len(chosen))]


def _item_differences(clip: Clip, item: DecodedClip | ClipError, then: Row, inputs: Inputs) -> list[str]:
    if isinstance(item, ClipError):
        return [f"{clip.path} was screened, and now cannot be read ({item})"]
    has_groups = not (isinstance(inputs.frames, TorchItems) and inputs.frames.ends_in_index)
    for part in ("label", "group")[: 1 + has_groups]:
        if found := changed(f"the {part} of {clip.path}", then[f"item_{part}"], item.columns[f"item_{part}"]):
            return found
    is_same = same_signature(then["item_signature"], item.columns["item_signature"])
    return [] if is_same else [f"{clip.path} gives other frames than were screened"]


def _logits(inputs: Inputs, config: RunConfig, decoded: DecodedClip) -> dict[str, np.ndarray]:
    """Where workers will take the GPUs, the driver stays off them."""
    assert inputs.model is not None
    if config.in_process:
        inputs.model.moved_to(choose_device(config.device, device_of(inputs.model)))
    with torch.no_grad():
        logits = Scorer(inputs.model)(as_video(decoded.frames[None], device_of(inputs.model)))
    return {head: values[0].cpu().numpy() for head, values in logits.items()}
