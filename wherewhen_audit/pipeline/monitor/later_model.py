"""A later model's answers, in the run's heads and class names. The model is only called."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.adapter import Adapter, OutputForm
from wherewhen_audit.models.alignment import align
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.devices import choose_device, device_of
from wherewhen_audit.models.families.wrapped import is_model
from wherewhen_audit.models.forms import KindInDoubtError
from wherewhen_audit.models.given import Given
from wherewhen_audit.models.labels import match_names
from wherewhen_audit.models.loading import ModelSource, load_as_listed, locate_model
from wherewhen_audit.models.scorer import Scorer
from wherewhen_audit.schemas.model_card import NO_CLASS, ModelCard
from wherewhen_audit.text import first_few


@dataclass(frozen=True)
class Audited:
    """What a later model has in common with the run's."""

    card: ModelCard
    given: Given
    takes_a_list: bool  # or may: the items hold their one clip in a list
    actions: list[Clip]  # one of each, if its verbs and nouns are summed from them


class LaterModel:
    def __init__(self, model: Any, audited: Audited) -> None:
        self._card = card = audited.card
        if not isinstance(model, str | os.PathLike) and not is_model(model):
            raise AuditError(f"The monitor takes a model, as wa.audit does, and got a {type(model).__name__}.")
        source = ModelSource("live", Path.cwd(), network=model) if is_model(model) else locate_model(os.fspath(model))
        given = replace(audited.given, is_in_training=source.kind == "live", dataset_names=card.class_names)
        try:
            loaded, _ = load_as_listed(source, given, audited.takes_a_list)
        except KindInDoubtError:  # early in training, logits may well stay between 0 and 1
            form = replace(given.form, output=(card.form or {}).get("output", "logits"))
            loaded, _ = load_as_listed(source, replace(given, form=form), audited.takes_a_list)
        self._trusts_its_names = given.class_names is not None or not (
            card.overrides_own_names and loaded.card.has_scores
        )
        if source.kind != "live":
            loaded.moved_to(choose_device(given.device, device_of(loaded)))
        self._device, self._names = device_of(loaded), self._named(loaded)
        if list(self._names) == ["action"] and audited.actions:
            self._names, loaded = _with_parts(loaded, self._names["action"], audited.actions)
        self._scorer = Scorer(loaded)

    @torch.no_grad()
    def answers(self, video: Tensor) -> list[dict[str, set[str]]]:
        """For each clip and head, the classes that it is called. Scores that are not finite call it none."""
        found: list[dict[str, set[str]]] = [{} for _ in video]
        for (head, names), logits in zip(
            self._names.items(), self._scorer(video.to(self._device)).values(), strict=True
        ):
            for own, row in zip(found, logits.cpu(), strict=True):
                called = (row > 0).nonzero()[:, 0].tolist() if head in self._card.multi_label_heads else [row.argmax()]
                own[head] = {names[index] for index in called} if row.isfinite().all() else set()
        return found

    @property
    def heads(self) -> list[str]:
        return list(self._names)

    def _named(self, model: Classifier) -> dict[str, list[str]]:
        """In the order of its outputs. One that does not name them is taken to have the run's."""
        named, audited = {}, self._card.class_names
        for head, count in model.card.class_counts.items():
            own = model.card.class_names.get(head) if self._trusts_its_names else None
            heads = [head] if len(model.card.class_counts) > 1 else list(audited)
            usual = {one: [name for name in audited.get(one, ()) if name != NO_CLASS] for one in heads}
            is_by_name = bool(own) and not self._has_only_numbers(heads)
            fitting = (
                [one for one in heads if match_names(set(own) - {NO_CLASS}, usual[one])]
                if own and is_by_name
                else [one for one in heads if len(usual[one]) == count]
            )
            if not fitting:
                raise AuditError(
                    f"The model has {count} {head} outputs{f' ({first_few(own)})' if own else ''}, and the run has "
                    f"{' and '.join(f'the {len(n)} {one} classes {first_few(n)}' for one, n in audited.items())}. Give "
                    "the monitor a model of the same classes, or name its outputs with class_names=."
                )
            spelling = match_names(own or (), usual[fitting[0]])
            named[fitting[0]] = [spelling.get(name, name) for name in own or ()] if is_by_name else usual[fitting[0]]
        return named

    def _has_only_numbers(self, heads: list[str]) -> bool:
        """Then the run knew no names, and its classes are positions."""
        lists = (self._card.class_names.get(head, []) for head in heads)
        return all(names == [str(index) for index in range(len(names))] for names in lists)


def _with_parts(model: Classifier, names: list[str], actions: list[Clip]) -> tuple[dict[str, list[str]], Classifier]:
    """A verb's probability is the sum of its actions', as in the audit."""
    known = [clip for clip in actions if clip.labels["action"] in names]
    card = replace(model.card, class_names={"action": names}, class_counts={"action": len(names)})
    aligned = align(ClipSet("manifest", None, "", known, {}, ""), card)
    gives = OutputForm(heads=("action",), part_indices=aligned.part_indices)
    return aligned.class_names, Classifier(Adapter(model.network, gives=gives).to(device_of(model)), card)
