"""PyTorch's tensors. Importing this registers `torch.ops.gemmjit.matmul` and `torch.ops.gemmjit.linear`."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from ._framework import Framework

_DTYPES = {name: dtype for name, dtype in vars(torch).items() if isinstance(dtype, torch.dtype)}
_PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def _empty(like: Tensor, shape: tuple[int, ...], dtype_name: str) -> Tensor:
    dtype = _DTYPES[dtype_name]
    # PyTorch parses this spelling in two thirds of the time.
    return like.new_empty(*shape) if shape and dtype is like.dtype else like.new_empty(shape, dtype=dtype)


_launch = Framework(
    capsule=to_dlpack,
    address=Tensor.data_ptr,
    packed=Tensor.contiguous,
    empty=_empty,
    on_device=torch.cuda.device,
    # What PyTorch's own compiler calls: the public ways take longer than a launch. A build for the CPU has neither.
    current_device=getattr(torch._C, "_cuda_getDevice", torch.cuda.current_device),
    current_stream=getattr(torch._C, "_cuda_getCurrentRawStream", torch.cuda.current_stream),
).multiply


def _needs_operator(*tensors: Any) -> bool:
    """Whether PyTorch must see the call. Otherwise it goes round the dispatcher, which would double its host time."""
    needed = False
    for x in tensors:
        if x is None:
            continue
        if type(x) in _PLAIN_TYPES:
            needed = needed or (x.requires_grad and torch.is_grad_enabled()) or x.is_neg()
        elif isinstance(x, Tensor):
            needed = True
        else:
            raise TypeError(f"a PyTorch tensor cannot be mixed with {type(x)}")
    return needed


def _multiply(
    a: Any,
    b: Any,
    bias: Any,
    out: Any,
    linear: bool,
    activation: str | None,
    precision: str,
    batch_invariant: bool,
) -> Any:
    if not (torch.compiler.is_compiling() or _needs_operator(a, b, bias, out)):
        if out is not None:
            torch.autograd.graph.increment_version(out)
        return _launch(a, b, bias, out, linear, activation, precision, batch_invariant)
    if out is not None:
        raise ValueError("out= cannot be used under autograd or torch.compile, or with a subclass of Tensor")
    if linear:
        return torch.ops.gemmjit.linear(a, b, bias, activation, precision, batch_invariant)
    return torch.ops.gemmjit.matmul(a, b, precision, batch_invariant)


def _matmul(a: Tensor, b: Tensor, precision: str = "standard", batch_invariant: bool = False) -> Tensor:
    return _launch(a, b, None, None, False, None, precision, batch_invariant)


def _linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: str | None = None,
    precision: str = "standard",
    batch_invariant: bool = False,
) -> Tensor:
    return _launch(x, weight, bias, None, True, activation, precision, batch_invariant)


def _result_dtype(a: Tensor, b: Tensor) -> Any:
    if a.dtype == torch.int8:
        return torch.int32
    return next((x.dtype for x in (a, b) if x.dtype.itemsize > 1), torch.bfloat16)


def _fake_matmul(a: Tensor, b: Tensor, *_: object) -> Tensor:
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    columns = b.shape[-1:] if b.dim() > 1 else ()
    return a.new_empty((*batch, *a.shape[-2:-1], *columns), dtype=_result_dtype(a, b))


def _fake_linear(x: Tensor, weight: Tensor, *_: object) -> Tensor:
    return x.new_empty((*x.shape[:-1], weight.shape[0]), dtype=_result_dtype(x, weight))


def _gradients(ctx: Any, a: Tensor, b: Tensor, grad: Tensor, linear: bool) -> tuple[Tensor | None, Tensor | None]:
    """Of `a @ b`, or with `linear` of `a @ b.T`. Both have at least two dimensions."""

    def product(left: Tensor, right: Tensor) -> Tensor:
        return torch.ops.gemmjit.matmul(left, right, ctx.precision)

    grad_a = grad_b = None
    if ctx.needs_input_grad[0]:
        grad_a = product(grad, b if linear else b.mT).sum_to_size(a.shape)
    if ctx.needs_input_grad[1]:
        if b.dim() == 2:  # the sum over the batch is part of the product
            a, grad = a.flatten(0, -2), grad.flatten(0, -2)
        grad_b = product(grad.mT, a) if linear else product(a.mT, grad).sum_to_size(b.shape)
    return grad_a, grad_b


def _save_matmul(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    a, b, ctx.precision, _ = inputs
    ctx.save_for_backward(a, b)


def _matmul_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    a, b = ctx.saved_tensors
    left, right = a, b
    if b.dim() == 1:
        right, grad = b.unsqueeze(-1), grad.unsqueeze(-1)
    if a.dim() == 1:
        left, grad = a.unsqueeze(0), grad.unsqueeze(-2)
    grad_a, grad_b = _gradients(ctx, left, right, grad, linear=False)
    return None if grad_a is None else grad_a.view_as(a), None if grad_b is None else grad_b.view_as(b), None, None


def _save_linear(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, weight, bias, ctx.activation, ctx.precision, _ = inputs
    ctx.save_for_backward(x, weight, bias, output if ctx.activation == "relu" else None)


def _linear_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    x, weight, bias, output = ctx.saved_tensors
    if ctx.activation == "relu":
        grad = torch.ops.aten.threshold_backward(grad, output, 0)
    elif ctx.activation in ("gelu", "silu"):
        # The fused kernel never stores the activation's argument.
        argument = torch.ops.gemmjit.linear(x, weight, bias, None, ctx.precision)
        if ctx.activation == "gelu":
            grad = torch.ops.aten.gelu_backward(grad, argument, approximate="tanh")
        else:
            grad = torch.ops.aten.silu_backward(grad, argument)
    grad_x, grad_weight = _gradients(ctx, torch.atleast_2d(x), weight, torch.atleast_2d(grad), linear=True)
    grad_bias = grad.sum_to_size(bias.shape) if bias is not None and ctx.needs_input_grad[2] else None
    return None if grad_x is None else grad_x.view_as(x), grad_weight, grad_bias, None, None, None


for _name, _real, _fake, _save, _backward in (
    ("gemmjit::matmul", _matmul, _fake_matmul, _save_matmul, _matmul_backward),
    ("gemmjit::linear", _linear, _fake_linear, _save_linear, _linear_backward),
):
    _operator = torch.library.custom_op(_name, _real, mutates_args=())
    _operator.register_fake(_fake)
    _operator.register_autograd(_backward, setup_context=_save)
