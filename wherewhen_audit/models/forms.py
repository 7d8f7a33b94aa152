"""Finds how a user's network is fed and read, from their options and a few passes over made-up clips."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

import torch
from torch import Tensor, nn

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.adapter import Adapter, InputForm, OutputForm, Reading
from wherewhen_audit.models.contract import head_keys
from wherewhen_audit.models.given import GivenForm
from wherewhen_audit.models.named_answers import answers_by_head, classes_of, marked
from wherewhen_audit.models.outputs import OutputReader, RowsError, is_from_a_linear_layer, keeps_contract, last_step
from wherewhen_audit.models.scorer import running
from wherewhen_audit.models.videos import varied_video

FIXED_BATCH_SIZES = (4, 8, 16, 32)


class KindInDoubtError(AuditError):
    """The scores may be logits or probabilities."""


def input_form(given: GivenForm, num_frames: int) -> InputForm:
    is_normalised = bool(given.mean or given.std)
    return InputForm(
        mean=(given.mean or (0.0,) * 3) if is_normalised else None,
        std=(given.std or (1.0,) * 3) if is_normalised else None,
        bgr=given.channels == "bgr",
        layout=given.layout or "CTHW",
        pathways=tuple(one if isinstance(one, tuple) else _pathway(one, num_frames) for one in given.pathways or ()),
    )


def _pathway(step: int, num_frames: int) -> tuple[int, ...]:
    """As PySlowFast and PyTorchVideo choose them."""
    if step > num_frames:
        raise AuditError(f"--pathways: a step of {step} leaves none of {num_frames} frames. Check --num-frames.")
    return tuple(torch.linspace(0, num_frames - 1, num_frames // step).long().tolist())


class FormFinder:
    """An error of the network's own passes through."""

    def __init__(
        self,
        network: Any,
        clip_shape: tuple[int, ...],
        device: torch.device,
        given: GivenForm,
        class_counts: Mapping[str, int],
        labelled_heads: Sequence[str] = (),
        *,
        known_names: Mapping[str, Sequence[str]] = MappingProxyType({}),
        arithmetic: Mapping[str, Any] = MappingProxyType({}),
        other_batch_sizes: Sequence[int] = FIXED_BATCH_SIZES,
    ) -> None:
        """`known_names` are those that it may answer with. `arithmetic` has fields of `InputForm`."""
        self._clip_shape, self._device, self._given = clip_shape, device, given
        self._class_counts, self._labelled_heads = class_counts, labelled_heads
        self._adapter = Adapter(nn.Identity(), replace(input_form(given, clip_shape[0]), **arithmetic)).to(device)
        self._known_names, self._other_batch_sizes = known_names, other_batch_sizes
        del self._adapter.network
        self._adapter.network = network  # which is not to be moved
        self.notes: list[str] = []

    def find(self) -> tuple[InputForm, OutputForm]:
        usual = 3 if self._clip_shape[0] == 2 else 2  # not to be mistaken for the frames
        sizes = [1] if self._given.batch_size == 1 else [usual, 1, self._given.batch_size, *self._other_batch_sizes]
        errors: dict[int, Exception] = {}
        for clips in filter(None, dict.fromkeys(sizes)):
            try:
                output, readings = self._read(clips)
                break
            except Exception as error:
                errors[clips] = error
                is_ours = isinstance(error, AuditError)
                if is_ours and (clips == 1 or not isinstance(error, RowsError)):
                    raise
        else:
            raise errors[1]

        is_fixed = clips != usual or not self._takes_one_clip(readings)
        if is_fixed and self._given.batch_size != clips:
            self.notes.append(f"The model takes only batches of {clips}, so it is given those.")
        takes = replace(self._adapter.takes, fixed_batch_size=clips if is_fixed else None)
        if self._adapter.gives.answers:
            return takes, replace(self._adapter.gives, readings=readings)
        if (dtype := next(iter(readings.values())).scores(output, clips).dtype).itemsize == 2 and takes.runs_as_it_is:
            takes = replace(takes, precision="float16" if dtype == torch.float16 else "bfloat16")
        kinds = {head: self._given.output or self._kind(head, one, output, clips) for head, one in readings.items()}
        readings = {head: replace(reading, kind=kinds[head]) for head, reading in readings.items()}
        if any(reading.kind == "softmax" and reading.shape == (1,) for reading in readings.values()):
            raise AuditError("A softmax of one score is always 1. Give --output sigmoid or --output logits.")
        is_plain = not is_fixed and self._is_plain(output, readings, clips)
        keys = [reading.key for reading in readings.values()]
        is_whole = keys == [None] or keys == list(output if isinstance(output, Mapping) else range(len(output)))
        return takes, OutputForm(readings, keeps_contract=is_plain, is_whole=is_whole)

    def _read(self, clips: int) -> tuple[Any, dict[str, Reading]]:
        self._adapter.gives = OutputForm()
        output = self._run(self._video(clips))
        if answers := answers_by_head(output):
            classes = classes_of(answers, self._known_names)
            several = any(isinstance(one, list) for own in answers.values() for one in own)
            self._adapter.gives = OutputForm(answers=classes, gives_several=several)
            readings = {head: Reading(head, (len(names),)) for head, names in classes.items()}
            return marked(output, classes, clips, self._device), readings
        self._with_graph = functools.cache(functools.partial(self._run_with_graph, clips, output))
        counts, heads = self._class_counts, self._labelled_heads
        reader = OutputReader(self._given, self._clip_shape[0], counts, heads, self._with_graph)
        readings = reader.readings(output, clips)
        self.notes = list(dict.fromkeys(reader.notes))
        return output, readings

    def _takes_one_clip(self, readings: Mapping[str, Reading]) -> bool:
        with contextlib.suppress(Exception):
            self._single = self._run(self._video(1))
            return all(len(reading.scores(self._single, 1)) for reading in readings.values())
        return False

    def _is_plain(self, output: Any, readings: Mapping[str, Reading], clips: int) -> bool:
        def shape(of: Any, reading: Reading) -> tuple[int, ...]:
            return tuple((of if reading.key is None else of[reading.key]).shape)

        return head_keys(output) == {head: reading.key for head, reading in readings.items()} and all(
            (shape(output, one), shape(self._single, one), one.kind)
            == ((clips, one.class_count), (1, one.class_count), "logits")
            for one in readings.values()
        )

    def _kind(self, head: str, reading: Reading, output: Any, clips: int) -> str:
        """Scores are logits unless they look like probabilities."""
        scores = reading.scores(output, clips)
        if not _within_0_and_1(scores):
            return "logits"
        tolerance = max(1e-4, torch.finfo(scores.dtype).eps)
        if scores.shape[1] > 1 and (scores.float().sum(1) - 1).abs().max() < tolerance:
            self.notes.append(f"The model's {head} output is already a softmax. Its logarithm is used.")
            return "softmax"
        if self._given.keeps_scores and keeps_contract(output):
            return "logits"
        computed = self._with_graph() if reading.key is None else self._with_graph()[reading.key]
        if last_step(computed).startswith("Sigmoid"):
            self.notes.append(f"The model's {head} output is a sigmoid. The logits under it are used.")
            return "sigmoid"
        if is_from_a_linear_layer(computed):
            return "logits"
        # Logits that happen to be small do not stay so on clips far outside the range of pixels.
        extreme = torch.cat([reading.scores(self._run(gain * self._video(clips)), clips) for gain in (-50, 50)])
        if not _within_0_and_1(extreme.nan_to_num()) or len(torch.cat([scores, extreme]).unique()) == 1:
            return "logits"
        raise KindInDoubtError(
            f"The model's {head} scores always lie between 0 and 1, as if from a sigmoid. Say what they are with "
            "--output sigmoid or --output logits, or with --output softmax if they are rounded shares of 1."
        )

    def _video(self, clips: int) -> Tensor:
        return varied_video(self._clip_shape, clips).to(self._device)

    def _run(self, video: Tensor) -> Any:
        with torch.set_grad_enabled(video.requires_grad), running(self._adapter, self._device):
            return self._adapter.run_network(video.clone())

    def _run_with_graph(self, clips: int, otherwise: Any) -> Any:
        try:
            return self._run(self._video(clips).requires_grad_())
        except Exception:  # a NumPy step, which screening does not mind
            return otherwise


def _within_0_and_1(scores: Tensor) -> bool:
    return bool(((scores >= 0) & (scores <= 1)).all())


def as_options(takes: InputForm, gives: OutputForm) -> dict[str, Any]:
    """What differs from the contract, as a run records it."""
    readings = gives.readings.values()
    kinds = ",".join(dict.fromkeys(reading.kind for reading in readings))
    options = {
        "layout": takes.layout if takes.layout != "CTHW" else None,
        "mean": takes.mean and [round(value, 6) for value in takes.mean],
        "std": takes.std and [round(value, 6) for value in takes.std],
        "channels": "bgr" if takes.bgr else None,
        "pathways": [list(frames) for frames in takes.pathways],
        "output": "names" if gives.answers else kinds if kinds != "logits" else None,
        "heads": None if gives.is_whole else [str(reading.key) for reading in readings],
        "over_frames": next((reading.over_frames for reading in readings if reading.frame_axis), None),
    }
    return {name: value for name, value in options.items() if value}


def rerouted(own: InputForm, wanted: InputForm) -> InputForm:
    """The form to put in front of a network that applies `own`, so that the two together amount to `wanted`."""
    own_mean, own_std, mean, std = (
        torch.tensor(values or (default,) * 3, dtype=torch.float64)
        for values, default in ((own.mean, 0), (own.std, 1), (wanted.mean, 0), (wanted.std, 1))
    )
    std = std / own_std
    mean = mean - own_mean * std
    order = [2, 1, 0] if own.bgr else [0, 1, 2]
    return InputForm(mean[order].tolist(), std[order].tolist(), bgr=own.bgr != wanted.bgr)
