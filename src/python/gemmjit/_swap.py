"""Gives a module another `forward`, and keeps the object: so its weights, names and hooks stay as they are."""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.modules import module as _hooks

from . import _serving
from ._eager import PLAIN_TYPES
from .torch import _autocast_dtype


class Swapped(torch.nn.Module):
    """The first base of a swapped module's class. The second is the class that it had."""

    def __reduce_ex__(self: Any, _: Any) -> Any:
        return _unpickled, type(self).__bases__, self.__getstate__()


@cache
def _class_of(ours: type, theirs: type) -> Any:
    return type(theirs.__name__, (ours, theirs), {"__module__": theirs.__module__})


def _unpickled(ours: type, theirs: type) -> Any:
    return object.__new__(_class_of(ours, theirs))


def swap(module: Any, ours: type) -> None:
    module.__class__ = _class_of(ours, module.__class__)


def can_skip(module: Any) -> bool:
    """Whether nobody would notice if the module's work were done without calling it."""
    own = module._forward_hooks, module._forward_pre_hooks, module._backward_hooks, module._backward_pre_hooks
    shared = _hooks._global_forward_hooks, _hooks._global_forward_pre_hooks
    shared_backward = _hooks._global_backward_hooks, _hooks._global_backward_pre_hooks
    return not (any(own) or any(shared) or any(shared_backward) or "forward" in vars(module))


def served_dtype(x: Any, *weights: Any) -> Any:
    """The dtype of the product, or None if the layer's own code must take this call. `weights` are the unquantised."""
    tensors: list[Tensor] = [x, *(weight for weight in weights if weight is not None)]
    if any(type(one) not in PLAIN_TYPES or one.layout != torch.strided or one.is_nested for one in tensors):
        return None
    if torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0:
        return None
    dtype = _autocast_dtype(x)
    if x.dim() == 0 or torch.jit.is_tracing() or any(_autocast_dtype(one) != dtype for one in tensors):
        return None
    return None if _serving.refusal(x.device, dtype) else dtype
