"""What a run checks and says of a model that gives only class names."""

import random

import torch

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.adapter import Adapter
from wherewhen_audit.models.devices import device_of
from wherewhen_audit.models.scorer import Scorer
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.inputs.inputs import Inputs
from wherewhen_audit.text import first_few

NAMES_ONLY = (
    "The model gives only class names. Cues are tested as for any other, but probabilities, average precision and the "
    "verdicts on motion need scores, and are left out."
)
_ASKED_CLIPS = 8


def require_some_class_named(inputs: Inputs) -> None:
    """Before a run is spent on answers that nothing reads. It stops at the first that names one."""
    assert inputs.model is not None
    marking = (one for one in inputs.model.modules() if isinstance(one, Adapter) and one.gives.answers)
    network = next((one.network for one in marking), inputs.model)
    present, said = [clip for clip in inputs.clips if clip.clip_id not in inputs.dataset.absent_clip_ids], []
    with network.register_forward_hook(lambda module, video, output: said.append(output)), torch.no_grad():
        for clip in random.Random(0).sample(present, min(len(present), _ASKED_CLIPS)):
            if decoded := inputs.read(clip):
                try:
                    heads = Scorer(inputs.model)(as_video(decoded.frames[None], device_of(inputs.model)))
                except AuditError:
                    raise
                except Exception:  # the clip fails alone, later
                    continue
                if all(logits[0, -1] < 0 for logits in heads.values()):
                    return
    if said:
        names = next(iter(inputs.card.class_names.values()))
        raise AuditError(
            f"On {len(said)} clips, the model named none of the classes {first_few(map(repr, names[:-1]))}. It said "
            f"{first_few(f'{one!r:.80}' for one in said)}. Have it return just a class's name, or give class_names."
        )
