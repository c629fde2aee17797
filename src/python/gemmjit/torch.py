"""PyTorch's tensors. Importing this registers `torch.ops.gemmjit.matmul`, `linear` and `fused`."""

import os
from typing import Any

import torch
from torch import Tensor

from . import _autograd, _eager
from ._call import Call, Output, settle
from ._eager import PLAIN_TYPES
from ._schema import SCHEMA, arguments_of, call_of, fake_results

_AUTOCAST_DTYPES = (torch.float32, torch.float16, torch.bfloat16)
_OPTIONS = "str precision='standard', bool batch_invariant=False"
_MATMUL_SCHEMA = f"(Tensor a, Tensor b, {_OPTIONS}) -> Tensor"


def _scalar(like: Tensor, value: float) -> Tensor:
    return torch.full((), value, dtype=torch.float64, device=like.device)


def _needs_operator(tensors: list[Any]) -> bool:
    """Whether PyTorch must see the call. Otherwise it goes round the dispatcher, which would double its host time."""
    needed = False
    for x in tensors:
        if x is None:
            continue
        if type(x) in PLAIN_TYPES:
            needed = needed or (x.requires_grad and torch.is_grad_enabled()) or x.is_neg()
        elif isinstance(x, Tensor):
            needed = True
        else:
            raise TypeError(f"a PyTorch tensor cannot be mixed with {type(x)}")
    return needed


def _autocast_dtype(x: Tensor) -> Any:
    """What `torch.nn.functional.linear` would cast it to."""
    if x.dtype in _AUTOCAST_DTYPES and torch._C._is_any_autocast_enabled():
        device = x.device.type
        if device in ("cuda", "cpu") and torch.is_autocast_enabled(device):
            return torch.get_autocast_dtype(device)
    return x.dtype


def _autocast(x: Any) -> Any:
    if isinstance(x, (tuple, list)):
        return tuple(_autocast(one) for one in x)
    return x.to(_autocast_dtype(x)) if isinstance(x, Tensor) else x


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _allows_tf32() -> bool:
    """From 2.9, PyTorch has a new setting, and may refuse to be asked for the old."""
    matmul = torch.backends.cuda.matmul
    is_allowed = matmul.fp32_precision == "tf32" if hasattr(matmul, "fp32_precision") else matmul.allow_tf32
    return bool(is_allowed) and os.environ.get("NVIDIA_TF32_OVERRIDE") != "0"


def _multiply_under_autocast(call: Call, is_fused: bool) -> list[Tensor]:
    """As in PyTorch, a call with `out` is not cast."""
    if torch._C._is_any_autocast_enabled() and call.out is None:
        call.a, call.b, call.bias, call.up = _autocast((call.a, call.b, call.bias, call.up))
    if call.precision == "auto":
        call.precision = "tf32" if call.a.dtype is torch.float32 and _allows_tf32() else "standard"
    return _multiply(call, is_fused)


def _multiply(call: Call, is_fused: bool) -> list[Tensor]:
    written = [] if call.out is None else [call.out]
    read = [call.a, call.b, call.bias]
    if is_fused:
        settle(call, Tensor, _scalar, torch.cat)
        read = call.operands()
        written += [x for x in call.outputs.values() if not isinstance(x, Output)]
    if call.addend and call.addend.beta != 0:
        read.append(call.addend.c)
    if not (torch.compiler.is_compiling() or _needs_operator(read + written)):
        for x in written:
            torch.autograd.graph.increment_version(x)
        return _eager.launch(call)
    if written:
        what = "an output that is a tensor" if call.out is None else "out="
        raise ValueError(f"{what} cannot be used under autograd or torch.compile, or with a subclass of Tensor")
    if call.addend:
        (c, alpha, beta), call.addend = call.addend, None
        product = alpha * _multiply(call, is_fused)[0]
        return [product if beta == 0 else product + beta * c]
    if (is_fused or call.linear) and _eager.are_untraced(read):
        return _autograd.launch_directly(call)
    operators = torch.ops.gemmjit
    if is_fused:
        results: list[Tensor] = operators.fused(*arguments_of(call))
        return results
    if call.linear:
        return [operators.linear(call.a, call.b, call.bias, call.activation, call.precision, call.batch_invariant)]
    return [operators.matmul(call.a, call.b, call.precision, call.batch_invariant)]


def _matmul(a: Tensor, b: Tensor, precision: str = "standard", batch_invariant: bool = False) -> Tensor:
    return _eager.launch(Call(a, b, precision=precision, batch_invariant=batch_invariant))[0]


_operator = torch.library.custom_op("gemmjit::matmul", _matmul, mutates_args=(), schema=_MATMUL_SCHEMA)
_operator.register_fake(lambda a, b, *_: fake_results(Call(a, b))[0])
_operator.register_autograd(_autograd.matmul_backward, setup_context=_autograd.save_matmul)


def _kernel(*arguments: Any) -> list[Tensor]:
    return _eager.launch(call_of(*arguments))


_operator = torch.library.custom_op("gemmjit::fused_kernel", _kernel, mutates_args=(), schema=SCHEMA)
_operator.register_fake(lambda *arguments: fake_results(call_of(*arguments)))
_operator.register_autograd(_autograd.fused_backward, setup_context=_autograd.save_fused)


def _fused(call: Call) -> list[Tensor]:
    results: list[Tensor] = torch.ops.gemmjit.fused_kernel(*arguments_of(_autograd.keeping_product(call)))
    return results[: 1 + len(call.outputs)]


def _linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: str | None = None,
    precision: str = "standard",
    batch_invariant: bool = False,
) -> Tensor:
    return _fused(Call(x, weight, bias, True, activation, precision, batch_invariant))[0]


# These two stand above autograd, where they see which gradients will be needed, and so what the kernel must keep.
_library = torch.library.Library("gemmjit", "FRAGMENT")
_library.define("fused" + SCHEMA)
_library.impl("fused", lambda *arguments: _fused(call_of(*arguments)), "CompositeImplicitAutograd")
_library.define(f"linear(Tensor x, Tensor weight, Tensor? bias=None, str? activation=None, {_OPTIONS}) -> Tensor")
_library.impl("linear", _linear, "CompositeImplicitAutograd")


def _follow_autocast(name: str, key: str) -> None:
    def cast(*arguments: Any) -> Any:
        arguments = _autocast(arguments)
        with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))):
            return getattr(torch.ops.gemmjit, name)(*arguments)

    _library.impl(name, cast, key)


for _name in ("matmul", "linear"):
    _follow_autocast(_name, "AutocastCUDA")
    _follow_autocast(_name, "AutocastCPU")
