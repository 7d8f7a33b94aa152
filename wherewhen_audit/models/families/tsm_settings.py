"""What a TSM checkpoint states about its input, in its entries, its config or its name."""

import re
from dataclasses import replace
from typing import Any

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.adapter import IMAGENET_MEAN, IMAGENET_STD, InputForm
from wherewhen_audit.models.advice import OWN_MODEL_ADVICE
from wherewhen_audit.models.families.checkpoint_file import Checkpoint
from wherewhen_audit.models.families.mmaction_config import MmactionConfig
from wherewhen_audit.models.sampling import PartialSampling

# Where training scripts keep their settings.
_PLACES = (
    *("hyper_parameters.data.preprocessing.", "hyper_parameters.data.test_augmentation.", "hyper_parameters.data."),
    *("hyper_parameters.model.", "hyper_parameters.", "datamodule_hyper_parameters.", "args.", "config.", ""),
)
_DENSE_RANGE_FRAMES = 64


class TsmSettings:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        source = checkpoint.setting("meta.cfg", "meta.config")
        self._config = MmactionConfig(source if isinstance(source, str) else "", str(checkpoint.path))

    def entry(self, *names: str) -> Any:
        return self._checkpoint.setting(*(f"{place}{name}" for name in names for place in _PLACES))

    @property
    def shift_divisor(self) -> int:
        return self._number(self.entry("shift_div"), "shift_div", r"_shift(\d+)") or 8

    def input_form(self, *, is_epic100: bool) -> InputForm:
        # The released EPIC-100 weights were trained with the mean in place of the standard deviation.
        usual = {"mean": IMAGENET_MEAN, "std": IMAGENET_MEAN if is_epic100 else IMAGENET_STD}
        stated = {name: self._stated(name) for name in usual}
        in_bytes = self.entry("rescale") is False or max(max(values or [0]) for values in stated.values()) > 1
        mean, std = ([v / (255 if in_bytes else 1) for v in stated[name]] or default for name, default in usual.items())
        order = str(self.entry("channel_order", "input_space", "color_space")).lower()
        in_config = self._config.find("to_bgr") or self._config.find("to_rgb")  # either swaps the decoder's RGB
        return InputForm(mean, std, bgr=self.entry("bgr") is True or order == "bgr" or in_config is True)

    def states(self, name: str) -> bool:
        return bool(self._stated(name))

    def sampling(self, given: PartialSampling, *, is_published: bool, antialias: bool) -> PartialSampling:
        frames = self.entry("segment_count", "num_segments", "frame_count", "num_frames")
        own = PartialSampling(
            num_frames=self._number(frames, "num_segments", r"(?:segments?=?|1x1x)(\d+)"),
            resize=self.entry("rescale_size", "scale_size", "resize") or (256 if is_published else None),
            input_size=self.entry("input_size", "crop_size", "image_size") or (224 if is_published else None),
            antialias=antialias,
        )
        stride = self.entry("frame_stride", "sampling_rate", "frame_interval")
        if stride or self.entry("dense_sample") is True or re.search(r"[_-]dense", self._checkpoint.title):
            stride = stride or max(1, _DENSE_RANGE_FRAMES // (own.num_frames or given.num_frames or 8))
            own = replace(own, frame_rule="dense_centred", frame_stride=stride)
        return replace(own, **self._config.sampling(frames_are_given=bool(given.frame_rule)).known())

    def _stated(self, name: str) -> list[float]:
        values = self._config.find(name) or self.entry(name, f"input_{name}", f"image_{name}")
        values = values.flatten().tolist() if hasattr(values, "tolist") else values
        if values is None:
            return []
        values = values if isinstance(values, list) else [values] * 3
        if len(values) != 3 or not all(isinstance(value, int | float) for value in values):
            raise AuditError(
                f"{self._checkpoint.path} gives its {name} as {values!r}, not three numbers. {OWN_MODEL_ADVICE}"
            )
        return values

    def _number(self, entry: Any, config_key: str, name_pattern: str) -> int | None:
        in_name = re.search(name_pattern, self._checkpoint.title)
        found = (entry, self._config.find(config_key), in_name and int(in_name[1]))
        return next((number for number in found if isinstance(number, int)), None)
