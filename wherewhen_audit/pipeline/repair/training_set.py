"""What a stored run makes of a training set: how its items are read, what segments them, and which were audited."""

import runpy
import sys
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from wherewhen_audit.datasets.clips import TRAINING_SPLIT
from wherewhen_audit.datasets.item_videos import ItemVideos
from wherewhen_audit.datasets.readers.splits import standard_split
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.families.blaming import blaming_user_code
from wherewhen_audit.models.segmenters.repositories import PATCHES
from wherewhen_audit.models.segmenters.segmenter import SMALLEST_SIDE_PIXELS, locate_segmenter
from wherewhen_audit.pipeline.inputs.item_labels import ItemLabels
from wherewhen_audit.pipeline.inputs.python_call import read_call
from wherewhen_audit.pipeline.inputs.torch_inputs import TorchInputs
from wherewhen_audit.pipeline.repair.footage import recorded_options
from wherewhen_audit.pipeline.repair.segment_cache import SegmentCache
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.schemas.config import DATASET_FORM_OPTIONS
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.segments import MOTION
from wherewhen_audit.schemas.signatures import SIGNATURE_TOLERANCE, mirrored_signature, same_signature
from wherewhen_audit.storage.downloads import cache_folder


@dataclass(frozen=True)
class AuditedSigns:
    """By which the audited clips are known, should any be among the training clips."""

    signatures: np.ndarray  # (clips, values), of a Dataset's items and their mirror images
    checksums: frozenset[int]  # of frames from files

    @classmethod
    def of(cls, run: StoredRun) -> Self:
        """An audit of the training split holds nothing out."""
        is_held_out = not standard_split(run.record.dataset.split or "test").startswith(TRAINING_SPLIT)
        rows = run.rows("select item_signature, frames_checksum from latest_screen") if is_held_out else []
        own = [row["item_signature"] for row in rows if row["item_signature"]]
        signatures = np.array([*own, *map(mirrored_signature, own)], np.float32)
        return cls(signatures, frozenset(row["frames_checksum"] for row in rows))

    def include(self, signature: np.ndarray, checksum: int) -> bool:
        if self.signatures.shape[1:] != signature.shape:
            return checksum in self.checksums
        near = self.signatures[np.abs(self.signatures[:, 0] - signature[0]) <= SIGNATURE_TOLERANCE]
        return any(same_signature(one, signature.tolist()) for one in near)


def built_by(spec: str) -> Any:
    """The Dataset that FILE.py:FACTORY returns."""
    name, _, factory = spec.rpartition(":")
    if not (file := Path(name).expanduser()).is_file():
        raise AuditError(f"{spec} names no file and function. Give your training set as in train.py:training_set.")
    sys.path.insert(0, str(file.absolute().parent))  # as a script's folder is
    with blaming_user_code(f"Importing {file} failed"):
        names = runpy.run_path(str(file), run_name="wherewhen_user_data")
    if not callable(names.get(factory)):
        raise AuditError(
            f"{file} has no function {factory!r}. Name one that takes no argument and returns the Dataset."
        )
    with blaming_user_code(f"{factory}() in {file} failed"):
        return names[factory]()


def read_as_audited(record: RunRecord, dataset: Any, form: dict[str, Any]) -> tuple[ItemVideos, ItemLabels | None, str]:
    """With its labels, if they fit the model, and a hash of those that it lists. `form` overrides the audit's."""
    if unknown := sorted(form.keys() - set(DATASET_FORM_OPTIONS)):
        raise AuditError(
            f"augmented takes no {unknown[0]}=. It takes cues, strength, cache, layout, mean, std, channels and "
            "item_keys."
        )
    if isinstance(dataset, str | Path):
        raise AuditError(f"The training set is given as {dataset}. Give the torch Dataset that you train on.")
    config, _ = read_call(None, (), recorded_options(record, DATASET_FORM_OPTIONS) | form)
    with torch.random.fork_rng(devices=[]):
        inputs = TorchInputs(dataset, config, has_one_shape=False)
    clips = [item.pathways[-1] for item in inputs.sample.values()]
    if (views := max(item.views for item in inputs.sample.values())) > 1:
        raise AuditError(f"The training set's items have {views} views. Give it one, since each is segmented alone.")
    is_normalised = any(config.mean or ()) or any(one != 1 for one in config.std or ())
    if is_normalised and not form.keys() & {"mean", "std"} and all(0 <= one.min() <= one.max() <= 1 for one in clips):
        raise AuditError(
            "The audit's clips were normalised, and the training set's values lie from 0 to 1. If you normalise them "
            "later, give mean=0 and std=1. If not, give their mean= and std=."
        )
    if all(one.shape[inputs.items.layout.index("T")] < 2 for one in clips):
        raise AuditError("The training set's clips have one frame. Give clips of two or more.")
    videos, listed_sha256 = ItemVideos(inputs.items, inputs.pathways()), inputs.clip_set().annotations_sha256
    with suppress(AuditError):
        return videos, inputs.item_labels(record.model), listed_sha256
    return videos, None, listed_sha256


def cache_for(
    run: StoredRun, videos: ItemVideos, audited: AuditedSigns, root: Path | None, listed_sha256: str
) -> SegmentCache:
    choice, folder = run.record.segmenter, (root or cache_folder() / "segments").expanduser().absolute()
    with torch.inference_mode(False):
        cache = SegmentCache(
            videos, MOTION, folder, torch.full((len(videos.form.dataset),), -1, device="cpu").share_memory_()
        )
    witnesses, again = cache.witnesses(), cache.witnesses()
    if changing := [
        one.position
        for one, other in zip(witnesses, again, strict=False)
        if not same_signature(one.signature, other.signature)
    ]:
        raise AuditError(
            f"dataset[{changing[0]}] differs each time it is read, so no stored mask would fit it. It has random "
            "transforms with a generator of their own. Apply them to the augmented Dataset's items instead. Or it "
            "ignores its index."
        )
    if witnesses and all(audited.include(np.array(one.signature), one.checksum) for one in witnesses):
        raise AuditError(
            f"These are the clips that {run.folder.location} audited, and their backgrounds must not be trained on. "
            "Give the training set."
        )
    if choice and choice.used != MOTION:
        locate_segmenter(choice.used)  # so that it is fetched once, and not by each of a loader's workers
        return replace(cache, segmenter=choice.used).named_after(witnesses, listed_sha256, choice.sha256 or choice.used)
    # The audit may have done without a network only because its own clips had masks, or the weights were not at hand.
    is_open = choice is None or choice.reason in ("all_given", "no_weights")
    if is_open and any(not one.has_mask and one.side_pixels >= SMALLEST_SIDE_PIXELS for one in witnesses):
        try:
            cache = replace(cache, segmenter=",".join(locate_segmenter(PATCHES).names))
        except AuditError as error:
            warnings.warn(f"Actors are guessed by their motion. {error}", stacklevel=4)
    return cache.named_after(witnesses, listed_sha256, cache.segmenter)
