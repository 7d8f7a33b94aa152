"""TimeSformer, VideoMAE and V-JEPA 2 classifiers in the Hugging Face layout."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.adapter import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    TIMESFORMER_MEAN,
    TIMESFORMER_STD,
    Adapter,
    InputForm,
    OutputForm,
)
from wherewhen_audit.models.advice import OWN_MODEL_ADVICE
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.families.checkpoint_file import refuse_misfits
from wherewhen_audit.models.families.huggingface_processor import Preprocessing, read_json, read_preprocessing
from wherewhen_audit.models.fingerprint import network_sha256
from wherewhen_audit.models.sampling import PartialSampling, settle_sampling
from wherewhen_audit.schemas.model_card import ModelCard
from wherewhen_audit.text import first_line


@dataclass(frozen=True)
class _Architecture:
    frames_key: str
    size_key: str
    # What the published weights take. The defaults of transformers' processor classes differ.
    mean: Sequence[float]
    std: Sequence[float]
    resize_per_crop: float = 1.0
    fixed: tuple[str, ...] = ("num_frames", "input_size")


_ARCHITECTURES = {
    "timesformer": _Architecture("num_frames", "image_size", TIMESFORMER_MEAN, TIMESFORMER_STD),
    "videomae": _Architecture("num_frames", "image_size", IMAGENET_MEAN, IMAGENET_STD),
    "vjepa2": _Architecture("frames_per_clip", "crop_size", IMAGENET_MEAN, IMAGENET_STD, 292 / 256, ("input_size",)),
}
_TIMESFORMER_KINETICS_STRIDES = {8: 32, 16: 16, 96: 4}  # by frame count


def locate_repository(id_or_folder: str) -> Path:
    if find_spec("transformers") is None:
        raise AuditError("hf: models need transformers. Install it with: pip install 'wherewhen-audit[hf]'")
    folder = Path(id_or_folder).expanduser()
    if folder.is_dir():
        return folder.absolute()
    if id_or_folder.startswith((".", "/", "~")) or id_or_folder.count("/") > 1 or folder.exists():
        raise AuditError(f"hf:{id_or_folder} is not a folder. Give the one that save_pretrained wrote, or a Hub id.")

    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(id_or_folder, allow_patterns=["*.json", "model*.safetensors"]))
        if not any(folder.glob("*.safetensors")):
            folder = Path(snapshot_download(id_or_folder, allow_patterns=["*.json", "pytorch_model*.bin"]))
    except Exception as error:  # the Hub client's errors have no common base
        raise AuditError(
            f"hf:{id_or_folder} is not a folder here, and the Hugging Face Hub did not give it ({first_line(error)}). "
            "Check the id, or download it elsewhere and give hf:FOLDER."
        ) from None
    return folder


def load_huggingface(folder: Path, given: PartialSampling) -> Classifier:
    model_type = read_json(folder / "config.json").get("model_type")
    if model_type not in _ARCHITECTURES:
        found = f"holds a {model_type!r} model" if model_type else "has no config.json with a model_type"
        raise AuditError(f"{folder} {found}; hf: reads {', '.join(_ARCHITECTURES)}. {OWN_MODEL_ADVICE}")
    architecture = _ARCHITECTURES[model_type]
    pretrained = _from_pretrained(folder)
    config = pretrained.config
    names = [str(config.id2label[index]) for index in sorted(config.id2label)]
    dataset = _dataset_of(names)

    input_size = int(np.min(getattr(config, architecture.size_key)))
    usual = Preprocessing(round(input_size * architecture.resize_per_crop), architecture.mean, architecture.std)
    preprocessing, processor_notes = read_preprocessing(folder, input_size, usual)
    stated = PartialSampling(getattr(config, architecture.frames_key), preprocessing.resize, input_size)
    stated = _with_published_frames(stated, model_type, dataset)
    sampling, notes = settle_sampling(f"hf:{folder}", given, stated, fixed=architecture.fixed)

    network = Adapter(
        pretrained, InputForm(preprocessing.mean, preprocessing.std, frames_first=True), OutputForm("logits")
    )
    is_unnamed = all(name == f"LABEL_{index}" for index, name in enumerate(names))
    card = ModelCard(
        spec=f"hf:{folder}",
        family=f"hf-{model_type}",
        weights_sha256=network_sha256(network),
        sampling=sampling,
        class_counts={"action": len(names)},
        class_names={} if is_unnamed else {"action": names},
        trained_on=(dataset, "train") if dataset else None,
    )
    return Classifier(network, card, [*notes, *processor_notes])


def _from_pretrained(folder: Path) -> Any:
    from transformers import AutoModelForVideoClassification

    try:
        with _quiet_transformers():
            network, report = AutoModelForVideoClassification.from_pretrained(
                folder,
                dtype=torch.float32,
                local_files_only=True,
                trust_remote_code=False,
                weights_only=True,
                ignore_mismatched_sizes=True,  # so that they are reported, and refused below
                output_loading_info=True,
            )
    except Exception as error:  # transformers, safetensors and pickle each raise their own
        raise AuditError(f"transformers cannot load {folder}: {first_line(error)}") from error
    if any(key.startswith("classifier.") for key in report["missing_keys"]):
        raise AuditError(f"{folder} has no classifier weights (classifier.*). Give a fine-tuned model.")
    misshapen = [key for key, *_shapes in report["mismatched_keys"]]
    refuse_misfits(
        str(folder), missing=report["missing_keys"], unexpected=report["unexpected_keys"], misshapen=misshapen
    )
    return network


def _dataset_of(class_names: list[str]) -> str | None:
    if len(class_names) == 174 and all("something" in name.lower() for name in class_names[:5]):
        return "ssv2"
    return "kinetics" if len(class_names) in (400, 600, 700) and "abseiling" in class_names else None


def _with_published_frames(stated: PartialSampling, model_type: str, dataset: str | None) -> PartialSampling:
    """No file states the frame rule. Classifiers of these datasets take their authors'; others take segment centres."""
    if (model_type, dataset) == ("timesformer", "ssv2"):
        return replace(stated, frame_rule="timesformer_segments")
    if (model_type, dataset) == ("timesformer", "kinetics") and stated.num_frames in _TIMESFORMER_KINETICS_STRIDES:
        stride = _TIMESFORMER_KINETICS_STRIDES[stated.num_frames]
        return replace(stated, frame_rule="dense_from_start", frame_stride=stride)
    return replace(stated, frame_rule="dense_centred", frame_stride=4) if dataset == "kinetics" else stated


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
