"""The tests of PyTorch's tensors with the real kernels, which the simulator runs on CPU tensors."""

import contextlib
import os
import tempfile
from typing import Any

import simulated_cupy
import test_backend
import test_complex
import test_fused
import test_groups
import test_optimize
import test_quantised
from torch_support import HAS_TORCH

from gemmjit._call import Call
from gemmjit._framework import Framework

if HAS_TORCH:
    import torch

    from gemmjit import _eager

folder = tempfile.TemporaryDirectory()
os.environ["GEMMJIT_CACHE"] = os.path.join(folder.name, "cache.db")


def tearDownModule() -> None:
    folder.cleanup()


def empty(like: Any, shape: Any, dtype: Any) -> Any:
    """In the simulator's memory."""
    kind = _eager.empty(like, shape, dtype)
    memory = simulated_cupy.empty((kind.nbytes,), "uint8").view
    memory[...] = 255  # NaN, where a kernel writes nothing
    return torch.from_numpy(memory).view(kind.dtype).view(shape) if kind.numel() else kind


def mirrored(x: Any) -> Any:
    """With the same strides."""
    if x.is_conj():
        return mirrored(x.conj()).conj()
    whole = x.detach().as_strided((x.untyped_storage().nbytes() // x.itemsize,), (1,), 0)
    return empty(x, whole.shape, x.dtype).copy_(whole).as_strided(x.shape, x.stride(), x.storage_offset())


def capsule(x: Any) -> object:
    made = torch.utils.dlpack.to_dlpack(x)
    simulated_cupy.move_to_gpu(made, 0)
    return made


def launch_in_simulator(call: Call) -> list[Any]:
    results = Framework(
        capsule=capsule,
        address=torch.Tensor.data_ptr,
        packed=lambda x: mirrored(x.contiguous()),
        empty=empty,
        current_device=lambda: 0,
        on_device=contextlib.nullcontext,
        current_stream=lambda _: 0,
        is_conjugated=lambda x: x is not None and x.is_conj(),
    ).multiply(call.with_operands([x if x is None else mirrored(x) for x in call.operands()]))
    simulated_cupy.synchronize()
    return [x.clone() for x in results]


class Simulated(test_fused.Fused, test_groups.Groups, test_groups.Experts, test_quantised.Checkpoints):
    def launcher(self) -> Any:
        return launch_in_simulator


class SimulatedComplex(test_complex.Complex):
    launcher = Simulated.launcher


class SimulatedRewriting(test_backend.Rewriting):
    launcher = Simulated.launcher


class SimulatedInductor(test_backend.WithInductor):
    launcher = Simulated.launcher


class SimulatedSwapping(test_optimize.Swapping):
    launcher = Simulated.launcher
