"""TSM checkpoints as EPIC-55, EPIC-100, MIT and mmaction2 save them."""

import re

import torch
from torch import Tensor

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.adapter import Adapter, InputForm
from wherewhen_audit.models.advice import OWN_MODEL_ADVICE
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.families.checkpoint_file import Checkpoint, load_strictly, refuse_misfits
from wherewhen_audit.models.families.published import trained_on
from wherewhen_audit.models.families.tsm import Tsm
from wherewhen_audit.models.families.tsm_settings import TsmSettings
from wherewhen_audit.models.sampling import PartialSampling, settle_sampling
from wherewhen_audit.schemas.model_card import ModelCard

_EPIC100_HEADS = {"verb": 97, "noun": 300}

# Applied in order, these turn every family's keys into those of `Tsm`.
_RENAMES = (
    (r"^model\.", ""),
    (r"^(new_fc|base_model\.fc|base_model\.classifier|cls_head\.fc_cls)\.", "fc."),
    (r"^base_model\.", "backbone."),
    (r"\.net\.", "."),
    (r"\.downsample\.conv\.", ".downsample.0."),
    (r"\.downsample\.bn\.", ".downsample.1."),
    (r"\.conv(\d)\.conv\.", r".conv\1."),
    (r"\.conv(\d)\.bn\.", r".bn\1."),
)


def _layout(weights: dict[str, Tensor]) -> str | None:
    def has(prefix: str) -> bool:
        return any(key.startswith(prefix) for key in weights)

    if has("model.base_model.layer1."):
        return "epic100-tsm"
    if has("base_model.layer1."):
        return "epic55-tsm" if has("fc_verb.") or has("fc_noun.") else "mit-tsm"
    return "mmaction2-tsm" if has("backbone.layer1.0.conv1.conv.") else None


def load_tsm(checkpoint: Checkpoint, given: PartialSampling) -> Classifier | None:
    if (family := _layout(checkpoint.weights)) is None:
        return None
    weights, class_counts = _with_one_head(checkpoint, family)
    _refuse_variants(checkpoint, weights)
    shifted = {match[0] for key in checkpoint.weights if ".net." in key and (match := re.search(r"layer\d\.\d+", key))}
    settings = TsmSettings(checkpoint)
    is_epic100 = class_counts == _EPIC100_HEADS
    takes = settings.input_form(is_epic100=is_epic100)
    tsm = Tsm(
        depth=_depth(weights),
        class_counts=class_counts,
        shifted_blocks=shifted,
        mean=takes.mean or (),
        std=takes.std or (),
        shift_divisor=settings.shift_divisor,
        shift_place="block"
        if any(re.search(r"layer\d\.\d+\.net\.", key) for key in checkpoint.weights)
        else "blockres",
    )
    load_strictly(tsm, weights, checkpoint.path)

    dataset = trained_on(checkpoint.title, class_counts)
    stated = settings.sampling(given, is_published=dataset is not None, antialias=family != "mmaction2-tsm")
    sampling, notes = settle_sampling(str(checkpoint.path), given, stated, resize_per_crop=256 / 224)
    if not shifted:
        notes.append("No block of this checkpoint shifts: it is a TSN, which cannot see the order of frames.")
    card = ModelCard(str(checkpoint.path), family, checkpoint.sha256, sampling, class_counts, {}, dataset)
    network = Adapter(tsm, InputForm((0, 0, 0), (1, 1, 1), bgr=True)) if takes.bgr else tsm
    model = Classifier(network, card, notes)
    model.takes, model.is_reentrant = takes, True
    if family == "epic100-tsm" and not is_epic100 and not settings.states("std"):
        model.notes += ("The checkpoint states no std. Assuming ImageNet's; if it had another, give --std.",)
    return model


def _with_one_head(checkpoint: Checkpoint, family: str) -> tuple[dict[str, Tensor], dict[str, int]]:
    """The weights under `Tsm`'s keys, and the number of classes in each head."""
    weights: dict[str, Tensor] = {}
    for key, tensor in checkpoint.weights.items():
        name = key
        for pattern, replacement in _RENAMES:
            name = re.sub(pattern, replacement, name)
        weights[key if name in weights else name] = tensor  # a second head stays as it is, to be refused

    layers = ["fc_verb", "fc_noun"] if family == "epic55-tsm" else ["fc"]
    needed = {f"{layer}.{part}" for layer in layers for part in ("weight", "bias")} | {"backbone.conv1.weight"}
    refuse_misfits(str(checkpoint.path), missing=needed - weights.keys())
    counts = [len(weights[f"{layer}.bias"]) for layer in layers]
    if family == "epic55-tsm":
        refuse_misfits(str(checkpoint.path), unexpected=[key for key in weights if key.startswith("fc.")])
        for part in ("weight", "bias"):
            weights[f"fc.{part}"] = torch.cat([weights.pop(f"{layer}.{part}") for layer in layers])
        return weights, dict(zip(("verb", "noun"), counts, strict=True))
    if family == "epic100-tsm" and counts[0] == sum(_EPIC100_HEADS.values()):
        return weights, dict(_EPIC100_HEADS)
    return weights, {"action": counts[0]}


def _refuse_variants(checkpoint: Checkpoint, weights: dict[str, Tensor]) -> None:
    """Variants that `Tsm` does not compute. Temporal pooling leaves no trace in the shapes."""
    stem = weights["backbone.conv1.weight"]
    pools = checkpoint.setting("temporal_pool", "args.temporal_pool", "hyper_parameters.model.temporal_pool")
    if stem.ndim != 4:
        problem = "is a 3D network"
    elif stem.shape[1] != 3:
        problem = f"takes {stem.shape[1]} channels (optical flow?), not RGB"
    elif pools is True or "_tpool" in checkpoint.title or any(".layer2.net." in key for key in checkpoint.weights):
        problem = "uses temporal pooling"
    else:
        return
    raise AuditError(f"{checkpoint.path} {problem}; only the plain RGB TSM is built in. {OWN_MODEL_ADVICE}")


def _depth(weights: dict[str, Tensor]) -> int:
    third_stage = {key.split(".")[2] for key in weights if key.startswith("backbone.layer3.")}
    if any(".conv3." in key for key in weights):
        return 50 if len(third_stage) <= 6 else 101 if len(third_stage) <= 23 else 152
    return 18 if len(third_stage) <= 2 else 34
