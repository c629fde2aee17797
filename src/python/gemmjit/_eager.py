"""Launches calls on PyTorch's tensors. Where PyTorch need not see a call, this goes round its dispatcher."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from ._call import Call
from ._framework import Framework
from ._schema import DTYPES, arguments_of

PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def empty(like: Tensor, shape: Sequence[int], dtype: Any) -> Tensor:
    dtype = DTYPES.get(dtype, dtype)
    # PyTorch parses this spelling in two thirds of the time.
    return like.new_empty(*shape) if shape and dtype is like.dtype else like.new_empty(shape, dtype=dtype)


launch = Framework(
    capsule=to_dlpack,
    address=Tensor.data_ptr,
    packed=Tensor.contiguous,
    empty=empty,
    on_device=torch.cuda.device,
    # What PyTorch's own compiler calls: the public ways take longer than a launch. A build for the CPU has neither.
    current_device=getattr(torch._C, "_cuda_getDevice", torch.cuda.current_device),
    current_stream=getattr(torch._C, "_cuda_getCurrentRawStream", torch.cuda.current_stream),
    is_conjugated=lambda x: x is not None and x.is_conj(),
).multiply


def are_untraced(tensors: Sequence[Any]) -> bool:
    """Whether nothing but autograd could need to see a call on them."""
    if torch.compiler.is_compiling() or torch._C._is_tracing():
        return False
    if torch._C._len_torch_dispatch_stack() or torch._C._are_functorch_transforms_active():
        return False
    for x in tensors:  # a batch of gradients has no storage
        if x is not None and (type(x) not in PLAIN_TYPES or x.is_neg() or x.is_conj() or not torch._C._has_storage(x)):
            return False
    return True


def fused(call: Call) -> list[Tensor]:
    """A step of a backward pass, which may itself be differentiated or traced."""
    if not torch.is_grad_enabled() and are_untraced(call.operands()):
        return launch(call)
    results: list[Tensor] = torch.ops.gemmjit.fused(*arguments_of(call))
    return results


def matmul(a: Tensor, b: Tensor, precision: str) -> Tensor:
    """Likewise."""
    if not torch.is_grad_enabled() and are_untraced((a, b)):
        return launch(Call(a, b, precision=precision))[0]
    return torch.ops.gemmjit.matmul(a, b, precision)
