"""Sample weights under which a cue says nothing about the label, for those who cannot change their transforms."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from wherewhen_audit.datasets.clips import TRAINING_SPLIT, Clip
from wherewhen_audit.datasets.frames import FrameSource
from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.datasets.readers.splits import standard_split
from wherewhen_audit.datasets.video.decode import VideoFiles
from wherewhen_audit.default_device import cpu_by_default
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.labels import match_names
from wherewhen_audit.pipeline.inputs.item_labels import ItemLabels
from wherewhen_audit.pipeline.inputs.python_call import read_call
from wherewhen_audit.pipeline.inputs.torch_inputs import TorchInputs
from wherewhen_audit.pipeline.progress import terminal_progress
from wherewhen_audit.pipeline.repair.footage import recorded_options, shots_of
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.stored_cues import stored_cues
from wherewhen_audit.schemas.config import DATASET_FORM_OPTIONS
from wherewhen_audit.schemas.model_card import AS_GIVEN, leading_head
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.storage import files

_NEARLY_ALL = 0.95
_MOST_WEIGHT = 20


@cpu_by_default()
def sample_weights(
    run: StoredRun, data: Any, chosen: Sequence[str] | None, options: Mapping[str, Any]
) -> tuple[pd.DataFrame, list[str]]:
    found, notes = stored_cues(run, chosen)
    head = leading_head(run.record.model.class_names)
    if head in run.record.model.multi_label_heads:
        raise AuditError("One weight a clip cannot balance several labels. Use the augmentation.")
    cues = [one for one in found if one.head == head and one.cue.can_be_recognised and one.cue.can_be_removed]
    notes += [
        f"{one.cue_id} is left out: it cannot be sought in clips, or is of another head."
        for one in found
        if one not in cues
    ]
    if not cues:
        raise AuditError(f"There is nothing to balance. {' '.join(notes)}")
    clips, frames, item_labels = _training_clips(run, data, options)
    rows = []
    with terminal_progress() as progress:
        for clip, shot, columns in shots_of(clips, frames, "Looking for cues", progress):
            labels = item_labels.read(json.loads(columns["item_label"])) if item_labels else clip.labels
            label = labels.get(head, next(iter(labels.values()), None))
            rows.append({"clip_id": clip.clip_id, "label": label} | {one.cue_id: one.cue.is_in(shot) for one in cues})
    table = pd.DataFrame(rows, columns=["clip_id", "label", *(one.cue_id for one in cues)])
    if table.label.isna().all():
        raise AuditError("None of these clips can be read and has a label. Name the training split.")
    spelling = match_names(table.label.dropna().unique(), run.record.model.class_names[head])
    for one in cues:
        if (share := table[one.cue_id][table.label.map(spelling) == one.class_name].mean()) >= _NEARLY_ALL:
            notes.append(
                f"{share:.0%} of the clips of {one.class_name} have {one.cue.description}, so weights cannot help. "
                "Use the augmentation."
            )
    weights = balancing_weights(table.label, table.iloc[:, 2:])
    table.insert(2, "weight", weights)
    # A sampler needs a weight for every item, so one that cannot be read keeps its place.
    return table.set_index("clip_id").reindex([clip.clip_id for clip in clips]).fillna(
        {"weight": 1}
    ).reset_index(), notes


def balancing_weights(labels: pd.Series, has_cues: pd.DataFrame) -> pd.Series:
    """Each class gets the whole split's mix of cues, as far as it has clips for that, and keeps its total weight."""
    cells = pd.DataFrame({"label": labels.fillna(""), "cues": has_cues.apply(tuple, axis=1), "weight": 1.0})

    def total(*keys: str) -> pd.Series:
        return cells.groupby(list(keys)).weight.transform("sum")

    class_clips = total("label")
    cells["weight"] = (total("cues") / len(cells) * class_clips / total("label", "cues")).clip(upper=_MOST_WEIGHT)
    return cells.weight * class_clips / total("label")


def _training_clips(
    run: StoredRun, data: Any, options: Mapping[str, Any]
) -> tuple[list[Clip], FrameSource, ItemLabels | None]:
    record, sampling = run.record, run.record.model.sampling
    if data is None and sampling.frame_rule == AS_GIVEN:
        raise AuditError(f"{run.folder.location} was made from a torch Dataset. Give the training Dataset as data.")
    if data is None:
        data, options = record.invocations[-1].options["dataset"], _same_dataset(record) | dict(options)
    config, live = read_call(
        None, data, recorded_options(record, DATASET_FORM_OPTIONS) | {"out": run.folder.location} | dict(options)
    )
    if live.dataset is not None:
        items = TorchInputs(live.dataset, config)
        return items.clip_set().clips, items.items, items.item_labels(record.model)
    dataset = read_dataset(config.dataset, config.root, config.annotations, config.split)
    if config.split is None and dataset.split and not standard_split(dataset.split).startswith(TRAINING_SPLIT):
        # The readers default to the held-out split, as an audit needs.
        dataset = read_dataset(config.dataset, config.root, config.annotations, TRAINING_SPLIT)
    if sampling.frame_rule == AS_GIVEN:
        raise AuditError("This run's Dataset chose its own frames, so give the training clips as a Dataset too.")
    return dataset.clips, VideoFiles(sampling), None


def _same_dataset(record: RunRecord) -> dict[str, Any]:
    start, paths = record.invocations[-1].working_folder, recorded_options(record, ["root", "annotations"])
    return {name: files.join(start, path) for name, path in paths.items()} | {"split": TRAINING_SPLIT}
