"""Official TimeSformer checkpoints (`.pyth`)."""

import math
import re
from dataclasses import replace
from typing import Any

import yaml

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.adapter import TIMESFORMER_MEAN, TIMESFORMER_STD, Adapter, InputForm
from wherewhen_audit.models.advice import OWN_MODEL_ADVICE
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.families.checkpoint_file import Checkpoint, load_strictly, refuse_misfits
from wherewhen_audit.models.families.published import trained_on
from wherewhen_audit.models.families.timesformer import Timesformer
from wherewhen_audit.models.sampling import PartialSampling, settle_sampling
from wherewhen_audit.schemas.model_card import ModelCard


def load_timesformer(checkpoint: Checkpoint, given: PartialSampling) -> Classifier | None:
    if not any(re.match(r"(model\.)?(time_embed$|blocks\.0\.temporal_attn\.)", key) for key in checkpoint.weights):
        return None
    path = checkpoint.path
    weights = {key.removeprefix("model."): tensor for key, tensor in checkpoint.weights.items()}
    refuse_misfits(
        str(path), missing={"time_embed", "pos_embed", "patch_embed.proj.weight", "head.bias"} - set(weights)
    )
    _, num_frames, width = weights["time_embed"].shape
    patch_size = weights["patch_embed.proj.weight"].shape[-1]
    input_size = math.isqrt(weights["pos_embed"].shape[1] - 1) * patch_size
    class_counts = {"action": len(weights["head.bias"])}
    network = Timesformer(
        num_frames=num_frames,
        input_size=input_size,
        patch_size=patch_size,
        width=width,
        depth=len({key.split(".")[1] for key in weights if key.startswith("blocks.")}),
        class_count=class_counts["action"],
    )
    load_strictly(network, weights, path)

    config = _training_config(checkpoint)
    data = config.get("DATA", {})
    dataset = trained_on(path.name, class_counts)
    # The authors' two loaders differ in their frames, and the one for SSv2 leaves OpenCV's BGR as it is.
    loader = str(config.get("TRAIN", {}).get("DATASET", dataset[0] if dataset else "")).lower()
    in_name = re.search(r"_\d+x(\d+)_", path.name)
    stride = data.get("SAMPLING_RATE") or (int(in_name[1]) if in_name else None)
    stated = PartialSampling(num_frames, input_size, input_size, antialias=False)
    if loader == "ssv2":
        stated = replace(stated, frame_rule="timesformer_segments")
    elif loader == "kinetics" and stride:
        stated = replace(stated, frame_rule="dense_from_start", frame_stride=stride)
    sampling, notes = settle_sampling(str(path), given, stated, fixed=("num_frames", "input_size"))
    if stated.frame_rule is None:
        if stride and not given.frame_rule:
            raise AuditError(
                f"{path} states SAMPLING_RATE {stride}, but for the loader {loader!r}, which may not use it. Give "
                f"--frame-rule dense_from_start --frame-stride {stride}, or --frame-rule segment_centres."
            )
        if not given.frame_rule:
            notes.append("The checkpoint does not say how frames were sampled. Assuming the centres of equal segments.")
    for key, built_for in {"TEST_CROP_SIZE": input_size, "NUM_FRAMES": num_frames}.items():
        if data.get(key, built_for) != built_for:
            raise AuditError(
                f"{path} states {key} {data[key]}, but its weights are for {built_for}. {OWN_MODEL_ADVICE}"
            )
    if loader == "ssv2":
        notes.append("Frames go to this model as BGR, as the authors' loader for SSv2 gives them.")

    mean, std = data.get("MEAN", TIMESFORMER_MEAN), data.get("STD", TIMESFORMER_STD)
    card = ModelCard(str(path), "timesformer", checkpoint.sha256, sampling, class_counts, {}, dataset)
    takes = InputForm(mean, std, bgr=loader == "ssv2")
    model = Classifier(Adapter(network, takes), card, notes)
    model.takes = takes
    return model


def _training_config(checkpoint: Checkpoint) -> dict[str, Any]:
    config = checkpoint.setting("cfg")
    try:
        config = yaml.safe_load(config) if isinstance(config, str) else config
    except yaml.YAMLError:
        raise AuditError(f"The cfg entry of {checkpoint.path} is not plain YAML. {OWN_MODEL_ADVICE}") from None
    return config if isinstance(config, dict) else {}
