"""An item's video as tensors, from whatever holds it, and back again."""

from numbers import Number
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor


def is_list_of_clips(video: Any) -> bool:
    return isinstance(video, list | tuple) and all(_axes(one) >= 4 for one in video)


def as_pathways(video: Any) -> list[Tensor]:
    """On the CPU. One clip, unless the model takes a list of them. Each may have a leading axis of views."""
    return [_tensor(one) for one in (video if is_list_of_clips(video) else [video])]


def like(old: Any, values: Tensor) -> Any:
    """In the containers, shape and type of `old`, which has as many values."""
    if isinstance(old, list | tuple) and not isinstance(_first_value(old), Number):
        return type(old)(map(like, old, values.reshape(len(old), -1)))
    model = _tensor(old)
    values = (values if model.is_floating_point() else values.round()).to(model.dtype).reshape(model.shape).contiguous()
    if isinstance(old, Tensor):
        return values.to(old.device).as_subclass(type(old))
    if isinstance(old, Image.Image):
        return Image.fromarray(values.numpy())
    return values.numpy() if isinstance(old, np.ndarray) else values.tolist()


def _tensor(value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value.detach().cpu().as_subclass(Tensor)
    if isinstance(value, list | tuple) and not isinstance(_first_value(value), Number):
        return torch.stack([_tensor(one) for one in value])
    return torch.from_numpy(np.array(value))


def _first_value(value: Any) -> Any:
    return _first_value(value[0]) if isinstance(value, list | tuple) and value else value


def _axes(value: Any) -> int:
    return 1 + _axes(value[0]) if isinstance(value, list | tuple) and value else np.ndim(value)
