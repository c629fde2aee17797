"""The backward passes of PyTorch's operators."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import torch
from torch import Tensor

from . import _eager
from ._call import OWN_OPERANDS, Call, Output
from ._derivative import MOST_OPERANDS, Derivative, derivative_of
from ._gradients import Gradient, inside_groups, operand_gradients, product_gradients
from ._native import activations
from ._pointwise import evaluate
from ._schema import call_of, product_dtype, sum_dtype


def save_matmul(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    a, b, ctx.precision, _ = inputs
    ctx.save_for_backward(a, b)


def matmul_backward(ctx: Any, grad: Tensor) -> tuple[Gradient, ...]:
    a, b = ctx.saved_tensors
    return *product_gradients(Call(a, b, precision=ctx.precision), grad, *ctx.needs_input_grad[:2]), None, None


def _whole_epilogue(call: Call) -> str:
    """With the activation written into it, so that the product is what comes before that."""
    epilogue = "x" if call.epilogue is None else call.epilogue
    if call.activation in (None, "none"):
        return epilogue
    if call.activation not in activations:
        raise ValueError(f"activation is '{call.activation}', which is none of {' '.join(activations)}")
    return re.sub(r"\b(gate|up)\b" if call.gate else r"\b(x)\b", rf"{call.activation}(\1)", epilogue)


def _derivative(call: Call, dtype: Any, seeded: Sequence[str]) -> Derivative:
    dtypes = {"d": call.out_dtype} | {name: output.dtype for name, output in call.outputs.items()}
    readable = tuple(name for name, given in dtypes.items() if given in (None, dtype, sum_dtype(dtype)))
    names = tuple(call.inputs), tuple(call.outputs)
    return derivative_of(_whole_epilogue(call), *names, call.gate is not None, tuple(seeded), readable)


def _is_bare(call: Call) -> bool:
    """Whether the result's gradient is the product's."""
    return call.epilogue is call.activation is call.out_dtype is None


def _values_read(call: Call) -> frozenset[str]:
    """The most that the backward pass will read."""
    if _is_bare(call):
        return frozenset()
    derivative = _derivative(call, product_dtype(call), ("d", *call.outputs))
    needs_product = any(x is not None and x.requires_grad for x in (call.a, call.b, call.bias, call.up))
    inputs = tuple(name for name, x in call.inputs.items() if x.requires_grad)
    return derivative.values_of(derivative.product + inputs if needs_product else inputs)


def keeping_product(call: Call) -> Call:
    """The call with further outputs, for those parts of the product that its backward pass will read."""
    call.reductions()  # for errors, at the places that they have in the caller's text
    if _is_bare(call) or not torch.is_grad_enabled():
        return call
    read = _values_read(call) if any(x is not None and x.requires_grad for x in call.operands()) else ()
    parts = [part for part in (("gate", "up") if call.gate else ("x",)) if part in read]
    if not parts or len(call.inputs) + len(call.outputs) + len(parts) > MOST_OPERANDS:
        return call
    epilogue, outputs = _whole_epilogue(call), dict(call.outputs)
    for part in reversed(parts):
        name = f"kept_{part}"
        while name in epilogue:
            name += "_"
        epilogue, outputs[name] = f"{name} = {part}; {epilogue}", Output()
    return replace(call, activation=None, epilogue=epilogue, outputs=outputs)


def _save(ctx: Any, call: Call, output: list[Tensor]) -> None:
    read, operands = _values_read(call), call.operands()
    tensors = call.inputs | dict(zip(("d", *call.outputs), output, strict=True))
    ctx.saved_names = [name for name in tensors if name in read]
    ctx.save_for_backward(*operands[:OWN_OPERANDS], *(tensors[name] for name in ctx.saved_names))
    ctx.kinds = {name: (tuple(x.shape), x.dtype) for name, x in tensors.items()}
    ctx.call = call.with_operands([None] * len(operands))
    ctx.set_materialize_grads(False)


def _product_again(call: Call) -> dict[str, Tensor]:
    """For a call that had no room to keep it, or was traced where no gradient was needed."""
    bare = replace(call, activation=None, epilogue=None, inputs={}, outputs={}, out_dtype=None)
    if call.gate:
        bare.epilogue, bare.outputs = "d = gate; second = up", {"second": Output()}
    parts = ("gate", "up") if call.gate else ("x",)
    return dict(zip(parts, _eager.fused(bare), strict=True))


def _joined(call: Call, parts: Sequence[Gradient]) -> list[Tensor]:
    """The gradients of the product's parts, as one for each weight."""
    known = next(part for part in parts if part is not None)
    whole = [torch.zeros_like(known) if part is None else part for part in parts]
    if call.gate == "interleaved":
        return [torch.stack(whole, -1).flatten(-2)]
    return [torch.cat(whole, -1)] if call.gate == "halves" else whole


def _amax_gradient(argument: Tensor, grad: Tensor) -> Tensor:
    """The largest are found again: the forward pass's amax came of a product that had not been rounded."""
    sizes = argument.detach().abs()
    reduced = [i for i in range(-sizes.dim(), 0) if -i > grad.dim() or grad.shape[i] == 1]
    is_top = sizes == (sizes.amax(reduced, keepdim=True) if reduced and sizes.numel() else sizes)
    return is_top * argument.detach().sign() * (grad.to(sizes.dtype) / is_top.sum_to_size(grad.shape))


def _backward(
    ctx: Any, grads: Sequence[Gradient], needs: Sequence[bool], needs_inputs: Sequence[bool]
) -> tuple[tuple[Gradient, ...], list[Gradient]]:
    """The gradients of a, b, the bias and up, and those of the epilogue's inputs."""
    tensors = ctx.saved_tensors
    call, saved = ctx.call.with_operands([*tensors[:OWN_OPERANDS], *ctx.call.inputs.values()]), tensors[OWN_OPERANDS:]
    if _is_bare(call) and grads[0] is not None:
        return operand_gradients(call, [grads[0]], needs), []
    dtype, (shape, _) = product_dtype(call), ctx.kinds["d"]
    seeds = {name: grad for name, grad in zip(("d", *call.outputs), grads, strict=True) if grad is not None}
    derivative = _derivative(call, dtype, list(seeds))

    dtypes = dict.fromkeys(derivative.product if any(needs) else (), dtype)
    for name in compress(call.inputs, needs_inputs):
        dtypes[name] = dtype if ctx.kinds[name][1] == dtype else sum_dtype(dtype)
    wanted = {name: (derivative.gradients[name], dtypes[name]) for name in dtypes if name in derivative.gradients}

    values = dict(zip(ctx.saved_names, saved, strict=True)) | {f"grad {name}": grad for name, grad in seeds.items()}
    if not derivative.values_of(tuple(wanted)).isdisjoint(derivative.product):
        values |= _product_again(call)
    for name, node in derivative.amax_arguments.items():
        (argument,) = evaluate(derivative, [(node, sum_dtype(dtype))], values, shape, dtype)
        values[f"grad {name}"] = _amax_gradient(inside_groups(call, argument), seeds[name])
    found = dict(zip(wanted, evaluate(derivative, list(wanted.values()), values, shape, dtype), strict=True))

    grad_operands: tuple[Gradient, ...] = (None,) * 4
    if not found.keys().isdisjoint(derivative.product):
        grad_operands = operand_gradients(call, _joined(call, [found.get(part) for part in derivative.product]), needs)
    grad_inputs = [
        inside_groups(call, found[name]).sum_to_size(ctx.kinds[name][0]).to(ctx.kinds[name][1])
        if name in found
        else None
        for name in call.inputs
    ]
    return grad_operands, grad_inputs


def save_fused(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    _save(ctx, call_of(*inputs), output)


def fused_backward(ctx: Any, grads: list[Gradient]) -> tuple[Any, ...]:
    needs, (needs_inputs, sizes, *options) = ctx.needs_input_grad[:4], ctx.needs_input_grad[4:]
    grad_operands, grad_inputs = _backward(ctx, grads, needs, needs_inputs)
    # PyTorch takes an empty list of sizes for one of tensors.
    return *grad_operands, grad_inputs, [] if sizes == [] else None, *[None] * len(options)


class _Direct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: Call, *operands: Any) -> tuple[Tensor, ...]:
        results = _eager.launch(call)
        _save(ctx, call, results)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *grads: Gradient) -> tuple[Gradient, ...]:
        needs = ctx.needs_input_grad[1:]
        grad_operands, grad_inputs = _backward(ctx, grads, needs[:4], needs[4:])
        return None, *grad_operands, *grad_inputs


def launch_directly(call: Call) -> list[Tensor]:
    """The operator's forward and backward passes without the operator, whose lists take PyTorch long to unpack."""
    keeping = keeping_product(call)
    results = _Direct.apply(keeping, call.a, call.b, call.bias, call.up, *call.inputs.values())
    return list(results[: 1 + len(call.outputs)])
