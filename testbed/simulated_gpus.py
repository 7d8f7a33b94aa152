"""Two GPUs that compute on the CPU, for any build of torch.

Every tensor is an ordinary one, and its storage carries a mark of the GPU that it is said to be on. Calls of torch's
Python interface are checked as CUDA would check them. That shows a tensor on the wrong device, and the memory that is
held between calls. It shows nothing of kernels, speed, rounding, or of what happens inside a backward pass.
"""

import weakref
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CPU = torch.device("cpu")
_MARK = "simulated_gpu"
_TAKE_ANY_DEVICE = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "expand_as", "view_as", "grad", "backward"}
_INDEX = {"__getitem__", "__setitem__"}
_ANSWERS = {
    "is_available": True,
    "device_count": 2,
    "current_device": 0,
    "get_device_name": "Simulated GPU",
    "get_device_capability": (9, 0),
    "get_arch_list": ["sm_90"],
    "is_bf16_supported": False,
    "is_current_stream_capturing": False,
    "empty_cache": None,
}


def _storage(tensor):
    return tensor.untyped_storage() if tensor.layout == torch.strided else None


def _place(tensor):
    return getattr(_storage(tensor), _MARK, CPU)


def _named(device):
    device = torch.device(device)
    return torch.device("cuda", device.index or 0) if device.type == "cuda" else device


class SimulatedGpus(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.total_bytes, self.held_bytes, self.peak_bytes = 2**34, 0, 0
        self.calls = Counter()  # by GPU

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.__name__
        if name == "__get__":
            return self._attribute(func, args[0])
        if name in ("to", "cuda", "cpu", "type_as"):
            return self._moved(name, args, kwargs)
        if name == "_parse_to":
            return func(*args, **kwargs)
        tensors = [one for one in tree_leaves((args, kwargs)) if isinstance(one, Tensor)]
        gpus = {_place(one) for one in tensors} - {CPU}
        place = _place(tensors[0]) if name in _TAKE_ANY_DEVICE and tensors else next(iter(gpus), CPU)
        if kwargs.get("device") is not None:
            place, kwargs["device"] = _named(kwargs["device"]), CPU
        elif gpus and name not in _TAKE_ANY_DEVICE:
            self._check(name, args, tensors, gpus)
        if place != CPU and kwargs.get("generator") is not None:
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        result = func(*args, **kwargs)
        if name == "grad":
            inputs = tree_leaves(args[1])
            return tuple(
                one if one is None else self._put(one, _place(of)) for one, of in zip(result, inputs, strict=True)
            )
        given = {id(_storage(one)) for one in tensors}
        if name in ("tensor", "as_tensor") and place != CPU and _place(result) != place:
            result, given = result.clone(), ()
        for one in tree_leaves(tuple(result) if isinstance(result, tuple) else result):
            if isinstance(one, Tensor) and id(_storage(one)) not in given:
                self._put(one, place)
        return result

    def _attribute(self, func, tensor):
        name, place = getattr(func.__self__, "__name__", ""), _place(tensor)
        if place != CPU and name in ("device", "is_cuda", "is_cpu"):
            return {"device": place, "is_cuda": True, "is_cpu": False}[name]
        value = func(tensor)
        return self._put(value, place) if name == "grad" and value is not None else value

    def _moved(self, name, args, kwargs):
        tensor, *rest = args
        place, plain = _place(tensor), []
        if name in ("cpu", "cuda"):
            place = CPU if name == "cpu" else _named(rest[0] if rest and rest[0] is not None else "cuda")
        for one in [] if name in ("cpu", "cuda") else [*rest, kwargs.pop("device", None)]:
            if isinstance(one, Tensor):
                place, plain = _place(one), [one.dtype]
            elif isinstance(one, str | torch.device):
                place = _named(one)
            elif isinstance(one, torch.dtype):
                plain = [one]
        moved = tensor.to(CPU, *plain, **kwargs | ({"copy": True} if place != _place(tensor) else {}))
        return self._put(moved, place)

    def _check(self, name, args, tensors, gpus):
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert a cuda tensor to numpy. Use Tensor.cpu() first.")
        # A GPU's tensor takes indices and single numbers from the CPU.
        strict = [args[0], *args[2:]] if name in _INDEX else tensors
        if len(gpus) > 1 or any(isinstance(one, Tensor) and one.ndim and _place(one) == CPU for one in strict):
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but found at least two devices ({name})"
            )
        self.calls.update(map(str, gpus))

    def _put(self, tensor, place):
        storage = _storage(tensor)
        if place != CPU and storage is not None and not hasattr(storage, _MARK):
            if self.held_bytes + storage.nbytes() > self.total_bytes:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            setattr(storage, _MARK, place)
            self._hold(storage.nbytes())
            weakref.finalize(storage, self._hold, -storage.nbytes())
        return tensor

    def _hold(self, size_bytes):
        self.held_bytes += size_bytes
        self.peak_bytes = max(self.peak_bytes, self.held_bytes)


@contextmanager
def simulated_gpus():
    gpus = SimulatedGpus()
    functions = {name: lambda *_, answer=answer, **__: answer for name, answer in _ANSWERS.items()} | {
        "device": nullcontext,
        "memory_allocated": lambda *_: gpus.held_bytes,
        "max_memory_allocated": lambda *_: gpus.peak_bytes,
        "reset_peak_memory_stats": lambda *_: setattr(gpus, "peak_bytes", gpus.held_bytes),
        "mem_get_info": lambda *_: (gpus.total_bytes - gpus.held_bytes, gpus.total_bytes),
    }
    with ExitStack() as stack:
        stack.enter_context(mock.patch.multiple(torch.cuda, **functions))
        stack.enter_context(gpus)
        yield gpus
