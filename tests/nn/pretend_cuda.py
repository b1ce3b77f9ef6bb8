"""A GPU for machines without one: tensors that claim to be on CUDA and refuse what it refuses.

They are CPU tensors whose storage is marked, so gradients and optimisers are real. Kernels, streams
and graphs are not imitated. `test_gpu.py` covers those.
"""

from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from writerid_bench.methods import trainer

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
INDEXING = {"__getitem__", "__setitem__", "index_put_"}
TAKES_ANY_DEVICES = {"__set__", "_has_compatible_shallow_copy_type", "_parse_to"}
READING_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
ANSWERS = {
    "is_available": True,
    "is_bf16_supported": True,
    "is_current_stream_capturing": False,
    "mem_get_info": (2**34, 2**34),
    "get_per_process_memory_fraction": 1.0,
}


class Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.on_gpu = is_cuda(device)


def is_cuda(device):
    return torch.device(device).type == "cuda"


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def tensors_in(*values):
    return [each for each in tree_leaves(values) if isinstance(each, Tensor)]


def marked(result):
    for tensor in tensors_in(result):
        tensor.untyped_storage().on_gpu = True
    return result


@dataclass
class Log:
    """The names of the functions that have been called, by what they cost a GPU."""

    on_gpu: list[str] = field(default_factory=list)
    stalls: list[str] = field(default_factory=list)
    """Blocking copies, reads of values, and work on the host, which no CUDA graph can replay."""


class Reads(TorchDispatchMode):
    """Notes the operations whose result, or its shape, the host has to wait for."""

    def __init__(self, log):
        super().__init__()
        self._log = log

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        waits = READING_TAGS.intersection(operation.tags)
        if operation is torch.ops.aten.index.Tensor:
            waits = any(each.dtype == torch.bool for each in tensors_in(args[1]))
        if waits and any(map(on_gpu, tensors_in(args))):
            self._log.stalls.append(f"read {operation}")
        return operation(*args, **(kwargs or {}))


class Placement(TorchFunctionMode):
    """Decides which device each result is on, and raises where CUDA would."""

    def __init__(self, log):
        super().__init__()
        self._log = log

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in TAKES_ANY_DEVICES or function is torch.device:
            return function(*args, **kwargs)
        if name in ("to", "cpu", "cuda"):
            return self._moved(name, *args, **kwargs)
        inputs = tensors_in(args, kwargs)
        there = any(map(on_gpu, inputs))
        here = any(each.dim() and each.numel() for each in inputs if not on_gpu(each))
        goes = there if kwargs.get("device") is None else is_cuda(kwargs["device"])
        if goes and kwargs.get("device") is not None:
            kwargs["device"] = CPU

        if there and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if kwargs.get("generator") and getattr(kwargs["generator"], "on_gpu", False) != goes:
            raise RuntimeError(f"Expected a generator on the device of {name}'s result")
        if name == "copy_" or name in INDEXING:
            goes = on_gpu(args[0])
        if there and here and not _may_mix(name, args):
            raise RuntimeError(f"Expected all tensors to be on the same device in {name}")
        if (there and (here or name == "tolist")) or (goes and name in ("tensor", "as_tensor")):
            self._log.stalls.append(f"copy in {name}")

        # On a CPU, one_hot reads its input to check it.
        if not goes or name == "one_hot":
            result = function(*args, **kwargs)
        else:
            with Reads(self._log):
                result = function(*args, **kwargs)
        if goes:
            self._log.on_gpu.append(name)
            return marked(result)
        if any(each.is_cpu and each.dim() and each.numel() for each in tensors_in(result)):
            self._log.stalls.append(f"host {name}")
        return result

    def _attribute(self, getter, tensor):
        value = getter(tensor)
        if not on_gpu(tensor):
            return value
        claims = {"device": CUDA, "is_cuda": True, "is_cpu": False}
        return claims.get(getter.__self__.__name__, marked(value))

    def _moved(self, name, tensor, *args, **kwargs):
        if name == "to":
            copy = kwargs.pop("copy", False)
            device, dtype, non_blocking, layout = torch._C._nn._parse_to(*args, **kwargs)
            device = CUDA if any(map(on_gpu, tensors_in(args))) else device
        else:
            copy, device, dtype, non_blocking, layout = False, name, None, False, None
        goes = on_gpu(tensor) if device is None else is_cuda(device)
        if crosses := goes != on_gpu(tensor):
            self._log.stalls.append("upload" if non_blocking else "copy")
        layout = layout or torch.preserve_format
        moved = tensor.to(dtype=dtype or tensor.dtype, copy=copy or crosses, memory_format=layout)
        return marked(moved) if goes else moved


def _may_mix(name, args):
    """CUDA copies across, takes indices from the host, and gives the host single ones."""
    if name in INDEXING:
        return on_gpu(args[0]) or not any(
            each.dim() for each in tensors_in(args[1]) if on_gpu(each)
        )
    return name == "copy_"


@contextmanager
def pretend_cuda():
    """Within the block, torch sees one GPU. Gives the `Log` of what is done."""
    group = torch.optim.Optimizer._group_tensors_by_device_and_dtype

    def grouped(*args, **kwargs):
        groups = group(*args, **kwargs).items()
        return {(value[0][0][0].device, dtype): value for (_, dtype), value in groups}

    with pytest.MonkeyPatch.context() as patch, Placement(log := Log()):
        for name, answer in ANSWERS.items():
            patch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
        patch.setattr(torch, "Generator", Generator)
        patch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
        optimisers = torch.optim.Optimizer
        patch.setattr(optimisers, "_group_tensors_by_device_and_dtype", staticmethod(grouped))
        patch.setattr(trainer, "GraphedStep", lambda step, generators: step)
        yield log
