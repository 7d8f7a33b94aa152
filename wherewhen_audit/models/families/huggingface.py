"""Any video classifier of transformers, and zero-shot X-CLIP."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from wherewhen_audit.errors import AuditError, variables_set
from wherewhen_audit.models.adapter import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    TIMESFORMER_MEAN,
    TIMESFORMER_STD,
    Adapter,
    InputForm,
    OutputForm,
    Reading,
)
from wherewhen_audit.models.advice import OWN_MODEL_ADVICE
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.families.checkpoint_file import refuse_misfits
from wherewhen_audit.models.families.huggingface_processor import Preprocessing, read_json, read_preprocessing
from wherewhen_audit.models.families.xclip import ZeroShotXclip, prompts
from wherewhen_audit.models.fingerprint import attributes_sha256
from wherewhen_audit.models.given import Given
from wherewhen_audit.models.sampling import PartialSampling, settle_sampling
from wherewhen_audit.schemas.model_card import Fit, ModelCard, sides
from wherewhen_audit.storage.downloads import OFFLINE_VARIABLE, is_offline
from wherewhen_audit.text import first_line


@dataclass(frozen=True)
class _Architecture:
    """What the published weights take. The defaults of transformers' processor classes differ."""

    mean: Sequence[float] = IMAGENET_MEAN
    std: Sequence[float] = IMAGENET_STD
    resize_per_crop: float = 1.0
    fixed: tuple[str, ...] = ("num_frames", "input_size")
    is_centred: bool = False  # pixels go from -1 to 1 before the mean is taken away


_ARCHITECTURES = {
    "timesformer": _Architecture(TIMESFORMER_MEAN, TIMESFORMER_STD),
    "vjepa2": _Architecture(resize_per_crop=292 / 256, fixed=("input_size",)),
    "vivit": _Architecture((0.5,) * 3, (0.5,) * 3, 256 / 224, is_centred=True),
    "videoprism_vision_model": _Architecture((0,) * 3, (1,) * 3),
}
_TIMESFORMER_KINETICS_STRIDES = {8: 32, 16: 16, 96: 4}  # by frame count


def locate_repository(id_or_folder: str, prefix: str = "hf:") -> Path:
    """`prefix` is what the user writes before it. An id may end in `@REVISION`."""
    folder = Path(id_or_folder).expanduser()
    if folder.is_dir():
        return folder.absolute()
    if id_or_folder.startswith((".", "/", "~")) or id_or_folder.count("/") > 1 or folder.exists():
        raise AuditError(
            f"{prefix}{id_or_folder} is not a folder. Give the one that save_pretrained wrote, or a Hub id."
        )

    from huggingface_hub import snapshot_download, try_to_load_from_cache

    repository, _, revision = id_or_folder.partition("@")
    download = partial(snapshot_download, repository, revision=revision or None)
    wanted = ["*.json", "merges.txt", "model*.safetensors"]
    with suppress(Exception):  # a whole copy in the cache needs no network
        folder = Path(download(allow_patterns=wanted, local_files_only=True))
        if all((folder / name).is_file() for name in ("config.json", "preprocessor_config.json", "model.safetensors")):
            return folder
    command = f"hf download {id_or_folder.replace('@', ' --revision ')} --local-dir FOLDER"
    remedy = f"run `{command}` elsewhere, and give {prefix}FOLDER."
    if is_offline():
        with suppress(ValueError):  # not an id at all
            cached = try_to_load_from_cache(repository, "config.json", revision=revision or None)
            if isinstance(cached, str) and {".safetensors", ".bin"} & {
                one.suffix for one in Path(cached).parent.iterdir()
            }:
                return Path(cached).parent
        raise AuditError(
            f"{prefix}{id_or_folder} is not in the cache, and {OFFLINE_VARIABLE} is set. Unset it, or {remedy}"
        )
    try:
        folder = Path(download(allow_patterns=wanted))
        if not any(folder.glob("*.safetensors")):
            folder = Path(download(allow_patterns=["*.json", "pytorch_model*.bin"]))
    except Exception as error:  # the Hub client's errors have no common base
        raise AuditError(
            f"{prefix}{id_or_folder} is not a folder here, and the Hub did not give it ({first_line(error)}). "
            f"Check the id, or {remedy}{variables_set('HF_*', '*_PROXY')}"
        ) from None
    return folder


def load_huggingface(folder: Path, given: Given) -> Classifier:
    model_type = read_json(folder / "config.json").get("model_type", "")
    pretrained = _from_pretrained(folder, model_type)
    if model_type == "xclip":
        names, config = prompts(given), pretrained.config.vision_config
        with quiet_transformers():
            pretrained = ZeroShotXclip(pretrained, folder, names)
    else:
        config = pretrained.config
        names = [str(config.id2label[index]) for index in sorted(config.id2label)]
    architecture = _ARCHITECTURES.get(model_type, _Architecture())
    dataset = None if model_type == "xclip" else _dataset_of(names)

    input_size = getattr(config, "crop_size", None) or config.image_size
    resize = round(min(sides(input_size)) * architecture.resize_per_crop)
    is_centred = architecture.is_centred
    usual = Preprocessing(resize, architecture.mean, architecture.std, 1 + is_centred, is_centred)
    preprocessing, processor_notes = read_preprocessing(folder, input_size, usual)
    num_frames = getattr(config, "frames_per_clip", None) or getattr(config, "num_frames", None)
    if "num_frames" not in architecture.fixed or not num_frames:
        num_frames = preprocessing.num_frames or num_frames
    if preprocessing.frames_per_second and not given.sampling.frame_rule:
        raise AuditError(
            f"The processor in {folder} states fps={preprocessing.frames_per_second}, which no frame rule follows. "
            "Give the nearest, such as --frame-rule dense_centred with a --frame-stride."
        )
    fit: Fit | None = "squash" if isinstance(preprocessing.resize, tuple) else None
    stated = _with_published_frames(
        PartialSampling(num_frames, preprocessing.resize, input_size, fit=fit), model_type, dataset
    )
    sampling, notes = settle_sampling(f"hf:{folder}", given.sampling, stated, fixed=architecture.fixed)

    # The Hub's copies of these weights are renamed and no more, and their authors' loader left OpenCV's order as it is.
    is_ssv2_timesformer = (model_type, dataset) == ("timesformer", "ssv2")
    if is_ssv2_timesformer and not given.form.channels:
        notes.append("Frames go to this model as BGR, as its authors' loader gave them. If not, give --channels rgb.")
    takes = InputForm(preprocessing.mean, preprocessing.std, preprocessing.bgr or is_ssv2_timesformer, "TCHW")
    network = Adapter(
        pretrained, takes, OutputForm({"action": Reading(None if model_type == "xclip" else "logits", (len(names),))})
    )
    is_unnamed = all(name == f"LABEL_{index}" for index, name in enumerate(names))
    is_multi_label = getattr(config, "problem_type", None) == "multi_label_classification"
    if len(names) == 1:
        names, is_unnamed, is_multi_label = ["0", "1"], True, False
    card = ModelCard(
        spec=f"hf:{folder}",
        family=f"hf-{model_type}",
        weights_sha256=attributes_sha256(network),
        sampling=sampling,
        class_counts={"action": len(names)},
        class_names={} if is_unnamed else {"action": names},
        trained_on=(dataset, "train") if dataset else None,
        multi_label_heads=("action",) if is_multi_label else (),
    )
    model = Classifier(network, card, [*notes, *processor_notes])
    model.takes, model.states_preprocessing = takes, preprocessing.is_stated and not is_ssv2_timesformer
    return model


def _from_pretrained(folder: Path, model_type: str) -> Any:
    from transformers import AutoModelForVideoClassification, XCLIPModel
    from transformers.models.auto.modeling_auto import MODEL_FOR_VIDEO_CLASSIFICATION_MAPPING_NAMES

    if model_type not in (readable := [*MODEL_FOR_VIDEO_CLASSIFICATION_MAPPING_NAMES, "xclip"]):
        found = f"holds a {model_type!r} model" if model_type else "has no config.json with a model_type"
        raise AuditError(f"{folder} {found}; hf: reads {', '.join(readable)}. {OWN_MODEL_ADVICE}")
    loader: Any = XCLIPModel if model_type == "xclip" else AutoModelForVideoClassification
    try:
        with quiet_transformers():
            network, report = loader.from_pretrained(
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
    # Some releases save a bias for attention's keys. It adds the same to all of a query's scores, so it does nothing.
    unexpected = [key for key in report["unexpected_keys"] if not key.endswith("attention.key.bias")]
    refuse_misfits(str(folder), missing=report["missing_keys"], unexpected=unexpected, misshapen=misshapen)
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
def quiet_transformers() -> Iterator[None]:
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
