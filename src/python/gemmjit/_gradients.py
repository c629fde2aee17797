"""From the gradient of a product to those of its operands."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import torch
from torch import Tensor

from . import _eager
from ._call import Auxiliary, Call
from ._routing import sort
from ._schema import sum_dtype

Gradient: TypeAlias = Tensor | None


def _run(call: Call) -> Tensor:
    return _eager.fused(call)[0]


def _is_outside(ends: Tensor, count: int) -> Tensor:
    return torch.arange(count, device=ends.device) >= ends.max()


def inside_groups(call: Call, x: Tensor) -> Tensor:
    """With zeros in the rows that a grouped layer has not written."""
    if call.aux.ends is None or not call.linear:
        return x
    return x.masked_fill(_is_outside(call.aux.ends, x.shape[0])[:, None], 0)


def _summed_rows(rows: Tensor, ends: Tensor, index: Tensor | None = None, dtype: Any = None) -> Tensor:
    """Each group's sum."""
    return _run(Call(rows.new_ones(1, rows.shape[0]), rows, out_dtype=dtype, aux=Auxiliary(ends, index))).squeeze(1)


def _returned(rows: Tensor, aux: Auxiliary, count: int) -> Tensor:
    """The gradient of an operand with `count` rows, from that of the rows that groups have taken of it."""
    is_outside = _is_outside(aux.ends, rows.shape[0])
    if aux.picks is None:
        return rows.masked_fill(is_outside[:, None], 0)
    _, order, ends = sort(aux.picks.masked_fill(is_outside, -1), count)
    return _summed_rows(rows, ends, order.int())


def _grouped_gradients(call: Call, grad: Tensor, needs_a: bool, needs_b: bool) -> tuple[Gradient, Gradient]:
    def product(left: Tensor, right: Tensor, index: Tensor | None = None) -> Tensor:
        if index is not None and torch.version.hip:  # AMD's matrix kernels cannot gather along k
            within = index.clamp(0, right.shape[0] - 1)
            right, index = right[within].masked_fill((within != index)[:, None], 0), None
        return _run(Call(left, right, None, right.dim() == 3, None, call.precision, aux=Auxiliary(ends, index)))

    a, b, ends, index = call.a, call.b, call.aux.ends, call.aux.picks
    grad_a = grad_b = None
    if call.linear:
        if needs_a:
            grad_a = _returned(product(grad, b.mT), call.aux, a.shape[0])
        if needs_b:  # in the weight's own layout, if the gather allows
            grad_b = product(grad.mT, a, index) if index is not None or b.stride(-1) == 1 else product(a.mT, grad).mT
        return grad_a, grad_b
    if needs_a:
        grad_a = _returned(product(b, grad, index), Auxiliary(ends), a.shape[1]).mT
    if needs_b:
        grad_b = _returned(product(a.mT, grad.mT), call.aux, b.shape[0])
    return grad_a, grad_b


def _summed_to(grad: Tensor, matrices: Tensor, operand: Tensor) -> Tensor:
    """The gradient of an operand that was taken as these matrices, and perhaps broadcast."""
    grad = grad.sum_to_size(matrices.shape)
    return grad if matrices is operand else grad.view_as(operand)


def product_gradients(call: Call, grad: Tensor, needs_a: bool, needs_b: bool) -> tuple[Gradient, Gradient]:
    def product(left: Tensor, right: Tensor) -> Tensor:
        return _eager.matmul(left, right, call.precision)

    if grad.is_complex():
        call = replace(call, a=call.a.conj(), b=call.b.conj())
    if call.aux.ends is not None:
        return _grouped_gradients(call, grad, needs_a, needs_b)
    a, b = call.a, call.b
    if b.dim() == 1:
        b, grad = b.unsqueeze(-1), grad.unsqueeze(-1)
    if a.dim() == 1:
        a, grad = a.unsqueeze(0), grad.unsqueeze(-2)
    grad_a = grad_b = None
    if needs_a:
        grad_a = _summed_to(product(grad, b if call.linear else b.mT), a, call.a)
    if needs_b:
        if b.dim() == 2:  # the sum over the batch is part of the product
            a, grad = a.flatten(0, -2), grad.flatten(0, -2)
        grad_b = product(grad.mT, a) if call.linear else _summed_to(product(a.mT, grad), b, call.b)
    return grad_a, grad_b


def dequantised(call: Call, k: int, dtype: Any) -> Tensor:
    """A layer's weight, as its product with the identity. So only the kernels need to know the formats."""
    aux, device = call.aux._replace(ends=None, picks=None, up_scale=None, up_zeros=None), call.b.device
    if call.b.dim() == 3:
        steps = torch.arange(1, call.b.shape[0] + 1, dtype=torch.int32, device=device)
        aux = aux._replace(ends=steps * k, picks=torch.arange(k, dtype=torch.int32, device=device).repeat(len(steps)))
    identity = torch.eye(k, dtype=dtype, device=device)
    columns = _run(Call(identity, call.b, linear=True, aux=aux, quantisation=call.quantisation))
    return columns.unflatten(0, (*call.b.shape[:-2], k)).mT


def _with_plain_weights(call: Call) -> Call:
    k, dtype = call.a.shape[-1], call.a.dtype
    up = replace(call, b=call.up, aux=call.aux._replace(scale_b=call.aux.up_scale, zeros=call.aux.up_zeros))
    return replace(call, b=dequantised(call, k, dtype), up=None if call.up is None else dequantised(up, k, dtype))


def _bias_gradient(call: Call, grads: list[Tensor]) -> Tensor:
    if call.bias.dim() == 2:
        return _summed_rows(grads[0], call.aux.ends, dtype=sum_dtype(call.bias.dtype)).to(call.bias.dtype)
    rows = [inside_groups(call, grad if grad.dim() > 1 else grad[None]).flatten(0, -2) for grad in grads]
    sums = [x.sum(0, dtype=call.bias.dtype) for x in rows]
    return sums[0] if call.up is None else torch.cat(sums)


def operand_gradients(call: Call, grads: list[Tensor], needs: Sequence[bool]) -> tuple[Gradient, ...]:
    """Of a, b, the bias and up. There is one of `grads` for each weight."""
    needs_a, needs_b, needs_bias, needs_up = needs
    if call.aux.scale_a is not None and (needs_b or needs_up):
        raise ValueError("beside a Quantised x, the weight has no gradient")
    if call.aux.scale_b is not None and needs_a:
        call = _with_plain_weights(call)
    grad_a, grad_b = product_gradients(call, grads[0], needs_a, needs_b)
    grad_up = None
    if needs_a and call.up is not None:
        grad_a = _run(Call(grads[1], call.up, precision=call.precision, epilogue="x + first", inputs={"first": grad_a}))
    if needs_up:
        _, grad_up = product_gradients(replace(call, b=call.up), grads[1], False, True)
    return grad_a, grad_b, _bias_gradient(call, grads) if needs_bias else None, grad_up
