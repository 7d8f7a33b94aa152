"""A model in an ONNX file, run by ONNX Runtime."""

import hashlib
import os
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.devices import visible_gpus
from wherewhen_audit.schemas.model_card import as_size
from wherewhen_audit.text import first_line

_LAYOUTS = {0: "CTHW", 1: "TCHW", 3: "THWC"}  # by where the three colours are
_TYPES = {"tensor(float)": torch.float32, "tensor(float16)": torch.float16, "tensor(double)": torch.float64}
_REMEDY = "Call it from a function of your own instead."


def is_onnx_session(value: Any) -> bool:
    return type(value).__module__.startswith("onnxruntime") and hasattr(value, "get_inputs")


def open_session(path: Path, device: str) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or else it reports to its maker
    try:
        import onnxruntime
    except ImportError:
        raise AuditError(f"{path} needs ONNX Runtime: pip install onnxruntime, or onnxruntime-gpu.") from None

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4  # its errors are raised too
    gpu = ("CUDAExecutionProvider", {"device_id": int(device.partition(":")[2] or 0), "use_tf32": 0})
    uses_gpu = device != "cpu" and visible_gpus() and gpu[0] in onnxruntime.get_available_providers()
    try:
        return onnxruntime.InferenceSession(path, options, [*[gpu] * bool(uses_gpu), "CPUExecutionProvider"])
    except Exception as error:  # its errors have no common base
        raise AuditError(f"ONNX Runtime cannot load {path}: {first_line(error)}. Export the model again.") from None


def file_sha256(path: Path) -> str:
    """With the weights that torch's exporter puts beside it."""
    digest = hashlib.sha256()
    for part in (one for one in (path, path.with_name(f"{path.name}.data")) if one.is_file()):
        with part.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


class OnnxNetwork:
    """It takes clips in `layout`. Like a user's network, it has the sizes that it states as attributes."""

    def __init__(self, session: Any, spec: str, layout: str) -> None:
        self._session, [video, *others] = session, session.get_inputs()
        shape = [size if isinstance(size, int) else None for size in video.shape]
        self._has_views = len(shape) == 6 and shape[1] in (1, None)  # as mmaction2 exports it
        if others or video.type not in _TYPES or len(shape) != 5 + self._has_views:
            found = ", ".join(f"{one.name} {one.type}{one.shape}" for one in session.get_inputs())
            raise AuditError(f"{spec} takes {found}, and not just a batch of clips as floats. {_REMEDY}")
        self._name, self._dtype, self.batch_size = video.name, _TYPES[video.type], shape[0]
        fitting = [own for axis, own in _LAYOUTS.items() if shape[axis - 4] == 3]
        own = fitting[0] if len(fitting) == 1 and shape[layout.index("C") - 4] != 3 else layout
        self._axes = [0, *(1 + layout.index(axis) for axis in own)]
        self.num_frames, height, width = (shape[own.index(axis) - 4] for axis in "THW")
        self.input_size = as_size(height, width) if height and width else None

    def __call__(self, video: Tensor) -> Any:
        clips = video.detach().permute(self._axes).to(self._dtype).contiguous().numpy()
        outputs = self._session.run(None, {self._name: clips[:, None] if self._has_views else clips})
        names = [one.name for one in self._session.get_outputs()]
        if len(outputs) == 1 and names[0] not in ("verb", "noun"):
            return outputs[0]
        is_named = {"verb", "noun", "action", "logits"} & set(names)
        return dict(zip(names, outputs, strict=True)) if is_named else tuple(outputs)
