"""torchvision's video models, fed as the transforms of their published weights feed them."""

import re
from dataclasses import replace
from typing import Any

from torch import Tensor, nn
from torchvision.models import get_model, get_model_weights, list_models, video

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.adapter import Adapter, InputForm
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.families.checkpoint_file import Checkpoint, load_strictly
from wherewhen_audit.models.families.published import PublishedModel
from wherewhen_audit.models.given import Given
from wherewhen_audit.models.sampling import PartialSampling, settle_sampling
from wherewhen_audit.schemas.model_card import ModelCard

_REFERENCE_FPS = 30


def published_model(name: str) -> PublishedModel:
    if name not in (names := list_models(video)):
        raise AuditError(f"torchvision has no video model {name!r}. It has {', '.join(names)}.")
    url = _weights(name)[0].url
    return PublishedModel(url, _sha256_prefix(url))


def load_torchvision(checkpoint: Checkpoint, given: PartialSampling) -> Classifier | None:
    weights = {key.removeprefix("model."): tensor for key, tensor in checkpoint.weights.items()}
    if (name := _architecture(weights)) is None:
        return None
    head = next(key for key in reversed(weights) if key.endswith(".bias"))
    network = get_model(name, num_classes=len(weights[head]))
    load_strictly(network, weights, checkpoint.path)

    published = next((one for one in _weights(name) if checkpoint.sha256.startswith(_sha256_prefix(one.url))), None)
    takes, stated = _transforms(name, published)
    fixed = ("num_frames", "input_size") if name.startswith("mvit") else ()
    sampling, notes = settle_sampling(str(checkpoint.path), given, stated, fixed=fixed)
    names = {"action": list(published.meta["categories"])} if published else {}
    counts, dataset = {"action": len(weights[head])}, ("kinetics", "train") if published else None
    card = ModelCard(str(checkpoint.path), f"torchvision-{name}", checkpoint.sha256, sampling, counts, names, dataset)
    model = Classifier(Adapter(network, takes), card, notes if published else [*notes, _assumption(name)])
    model.takes = takes
    return model


def with_own_transforms(network: nn.Module, given: Given) -> tuple[Given, list[str]]:
    """For a live model: its transforms fill in whatever the user has not said."""
    if (name := _architecture(network.state_dict())) is None:
        return given, []
    takes, stated = _transforms(name, None)
    says_size = (
        given.sampling.resize or given.sampling.input_size or given.sampling.fit or hasattr(network, "input_size")
    )
    sampling = given.sampling if says_size else replace(stated, **given.sampling.known())
    form = given.form
    if not (form.mean or form.std):
        form = replace(form, mean=tuple(takes.mean or ()), std=tuple(takes.std or ()))
    return replace(given, sampling=sampling, form=form), [_assumption(name)]


def _assumption(name: str) -> str:
    return (
        f"Where no option says otherwise, frames are resized and normalised as for torchvision's published {name}. "
        "If yours was trained in another way, give --fit, --resize, --input-size, --mean and --std."
    )


def _architecture(weights: dict[str, Tensor]) -> str | None:
    if "stem.3.weight" in weights and "layer1.0.conv1.0.0.weight" in weights:
        return "r2plus1d_18"
    if "stem.0.weight" in weights and (later := weights.get("layer2.0.conv1.0.weight")) is not None:
        return "r3d_18" if later.shape[2] == 3 else "mc3_18"
    if "features.0.0.0.weight" in weights and weights["features.0.0.0.weight"].ndim == 5:
        return "s3d"
    if "conv_proj.weight" in weights and "pos_encoding.class_token" in weights:
        return "mvit_v1_b" if "pos_encoding.spatial_pos" in weights else "mvit_v2_s"
    if "features.0.0.norm1.weight" in weights and (patches := weights.get("patch_embed.proj.weight")) is not None:
        return (
            "swin3d_b" if len(patches) == 128 else "swin3d_s" if "features.4.17.norm1.weight" in weights else "swin3d_t"
        )
    return None


def _weights(name: str) -> list[Any]:
    return list(get_model_weights(name))


def _sha256_prefix(url: str) -> str:
    return url.rpartition("-")[2].removesuffix(".pth")


def _transforms(name: str, published: Any) -> tuple[InputForm, PartialSampling]:
    """The frames of published weights are stated only in their description. A fine-tuned model's are its own."""
    weights = published or _weights(name)[0]
    transforms = weights.transforms()
    is_squashed = len(transforms.resize_size) == 2
    stated = PartialSampling(
        num_frames=16 if name.startswith("mvit") else None,
        resize=tuple(transforms.resize_size) if is_squashed else transforms.resize_size[0],
        input_size=tuple(transforms.crop_size),
        antialias=False,
        fit="squash" if is_squashed else "crop",
    )
    protocol = dict(re.findall(r"`(frame_rate|clip_len)=([\d.]+)`", weights.meta["_docs"]))
    if published and len(protocol) == 2:
        stride = round(_REFERENCE_FPS / float(protocol["frame_rate"]))
        stated = replace(stated, num_frames=int(protocol["clip_len"]), frame_rule="dense_centred", frame_stride=stride)
    elif name == "s3d":
        stated = replace(stated, num_frames=16)  # it needs 14 or more
    return InputForm(transforms.mean, transforms.std), stated
