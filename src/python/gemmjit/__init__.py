"""GEMM kernels compiled for the problem at hand, for PyTorch tensors and CuPy arrays."""

import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Number
from typing import Any, Literal, TypeVar

from . import _native
from ._call import Addend, Auxiliary, Call, Output
from ._command import cached_kernels, warm
from ._native import Error
from ._quantised import Quantised, unpack

__all__ = [
    "Error",
    "Output",
    "Quantised",
    "addmm",
    "cached_kernels",
    "counters",
    "gated_linear",
    "grouped_linear",
    "grouped_matmul",
    "linear",
    "matmul",
    "optimize",
    "wait",
    "warm",
]
__version__ = _native.version

_Array = TypeVar("_Array")
_Model = TypeVar("_Model")
_Precision = Literal["auto", "standard", "strict", "tf32"]
_Outputs = Sequence[str] | Mapping[str, Any]

_multiply_by_type: dict[type, Callable[..., Any]] = {}


def _multiply_for(x: object) -> Callable[..., Any]:
    """Imports a framework only once one of its arrays has come."""
    if hasattr(x, "grad_fn"):
        from .torch import _multiply_under_autocast as _multiply
    elif type(x).__name__ == "ndarray" and type(x).__module__.startswith("cupy"):
        from ._cupy import _multiply
    else:
        raise TypeError(f"gemmjit takes PyTorch tensors and CuPy arrays on a GPU, not {type(x)}")
    _multiply_by_type[type(x)] = _multiply
    return _multiply


def _run(call: Call, outputs: _Outputs | None) -> Any:
    is_quantised = type(call.b) is Quantised or type(call.a) is Quantised or type(call.up) is Quantised
    if is_quantised:
        unpack(call)
    multiply = _multiply_by_type.get(type(call.a)) or _multiply_for(call.a)
    if outputs is None:
        is_plain = call.epilogue is call.out_dtype is call.gate is call.aux.ends is None
        return multiply(call, is_quantised or bool(call.inputs) or not is_plain)[0]
    if isinstance(outputs, str):
        raise TypeError(f"outputs must be a list of names or a dict, such as ['{outputs}']")
    call.outputs = dict(outputs) if isinstance(outputs, Mapping) else {name: Output() for name in outputs}
    return tuple(multiply(call, True))


def matmul(
    a: _Array,
    b: _Array,
    *,
    epilogue: str | None = None,
    outputs: _Outputs | None = None,
    out: _Array | None = None,
    out_dtype: Any = None,
    precision: _Precision = "auto",
    batch_invariant: bool = False,
    **inputs: _Array | float,
) -> Any:
    """Returns `a @ b` by NumPy's rules, computed on the framework's current stream. `linear` explains the rest."""
    return _run(
        Call(a, b, None, False, None, precision, batch_invariant, out, out_dtype, epilogue, inputs, {}), outputs
    )


def addmm(c: _Array, a: _Array, b: _Array, *, beta: Any = 1, alpha: Any = 1, **options: Any) -> Any:
    """Returns `alpha * (a @ b) + beta * c`, with `matmul`'s options. Either factor may be an array.

    With the number 0 as beta, c is not read. Beside complex arrays the factors are numbers, real or complex.
    """
    if "complex" in str(getattr(a, "dtype", "")):
        return _complex_addmm(a, b, Addend(c, alpha, beta), **options)
    terms = []
    inputs: dict[str, Any] = {}
    for name, factor, term in (("alpha", alpha, "x"), ("beta", beta, "c")):
        number = factor if isinstance(factor, (int, float)) else None
        if term == "c" and number == 0:
            continue
        terms.append(term if number == 1 else f"{name} * {term}")
        inputs |= ({} if number == 1 else {name: factor}) | ({"c": c} if term == "c" else {})
    return matmul(a, b, epilogue=" + ".join(terms), **inputs, **options)


def _complex_addmm(
    a: Any, b: Any, addend: Addend, *, out: Any = None, precision: _Precision = "auto", batch_invariant: bool = False
) -> Any:
    if not (isinstance(addend.alpha, Number) and isinstance(addend.beta, Number)):
        raise TypeError("beside complex arrays, alpha and beta must be numbers")
    return _run(Call(a, b, None, False, None, precision, batch_invariant, out, addend=addend), None)


def linear(
    x: _Array | Quantised,
    weight: _Array | Quantised,
    bias: _Array | None = None,
    *,
    activation: str | None = None,
    epilogue: str | None = None,
    outputs: _Outputs | None = None,
    out: _Array | None = None,
    out_dtype: Any = None,
    precision: _Precision = "auto",
    batch_invariant: bool = False,
    **inputs: _Array | float,
) -> Any:
    """Returns `activation(x @ weight.T + bias)`, from one kernel. "gelu" is the tanh approximation.

    An epilogue, such as "r + g * x", goes on from that value, which it calls `x`. Its inputs are the further keywords,
    which broadcast to the result. With `outputs`, a list of names that it sets or a dict of `Output`s or arrays, the
    call returns a tuple of the result and those.
    """
    call = Call(x, weight, bias, True, activation, precision, batch_invariant, out, out_dtype, epilogue, inputs, {})
    return _run(call, outputs)


def gated_linear(
    x: _Array | Quantised,
    weight: _Array | Quantised | tuple[_Array, _Array] | tuple[Quantised, Quantised],
    bias: _Array | tuple[_Array, _Array] | None = None,
    *,
    epilogue: str = "silu(gate) * up",
    interleaved: bool = False,
    outputs: _Outputs | None = None,
    out: _Array | None = None,
    out_dtype: Any = None,
    precision: _Precision = "auto",
    batch_invariant: bool = False,
    **inputs: _Array | float,
) -> Any:
    """Returns two linear layers of `x`, `gate` and `up`, joined by the epilogue, from one kernel.

    Their weights are a pair of matrices, or the two halves of one, or with `interleaved` its even and its odd rows.
    """
    call = Call(x, weight, bias, True, None, precision, batch_invariant, out, out_dtype, epilogue, inputs, {})
    call.gate = "interleaved" if interleaved else "halves"
    if isinstance(weight, (tuple, list)):
        if interleaved or len(weight) != 2:
            raise ValueError("weight must be one matrix, or without interleaved a pair: the gate's and the up's")
        call.gate, call.b, call.up = "separate", weight[0], weight[1]
    return _run(call, outputs)


def grouped_linear(
    x: _Array | Quantised,
    weight: _Array | Quantised,
    bias: _Array | None = None,
    *,
    offs: _Array,
    index: _Array | None = None,
    gate: Literal["halves", "interleaved"] | None = None,
    activation: str | None = None,
    epilogue: str | None = None,
    outputs: _Outputs | None = None,
    out: _Array | None = None,
    out_dtype: Any = None,
    precision: _Precision = "auto",
    batch_invariant: bool = False,
    **inputs: _Array | float,
) -> Any:
    """`linear`, or with a gate `gated_linear`, with a weight and a bias for each group of the rows of `x[index]`.

    `offs` holds each group's end. Rows of the result that lie past the last are not written.
    """
    if offs is None:
        raise TypeError("offs must be an array")
    if gate and epilogue is None:
        epilogue = "silu(gate) * up"
    call = Call(x, weight, bias, True, activation, precision, batch_invariant, out, out_dtype, epilogue, inputs, {})
    call.gate, call.aux = gate, Auxiliary(offs, index)
    return _run(call, outputs)


def grouped_matmul(
    mat_a: Any,
    mat_b: Any,
    *,
    offs: Any = None,
    bias: Any = None,
    out_dtype: Any = None,
    epilogue: str | None = None,
    outputs: _Outputs | None = None,
    precision: _Precision = "auto",
    **inputs: Any,
) -> Any:
    """PyTorch's `grouped_mm`: `offs` divides the rows of a 2D `mat_a`, the columns of a 2D `mat_b`, or of both k."""
    ranks = len(mat_a.shape), len(mat_b.shape)
    if not (ranks[0] in (2, 3) and ranks[1] in (2, 3)):
        raise ValueError(f"mat_a has {ranks[0]} dimensions and mat_b has {ranks[1]}: each needs 2 or 3")
    if (offs is None) != (ranks == (3, 3)):
        raise ValueError("offs must be given if mat_a or mat_b has 2 dimensions, and only then")
    call = Call(mat_a, mat_b, None, False, None, precision, False, None, out_dtype, epilogue, inputs, {})
    call.aux = Auxiliary(offs)
    if ranks == (2, 3):
        call.b, call.bias, call.linear = _turned(mat_b), bias, True
    elif ranks == (3, 2):
        call.a, call.b, call.bias, call.linear = _turned(mat_b), mat_a, bias, True
        return _run_turned(call, outputs)
    elif bias is not None:
        _add_bias_as_input(call, bias)
    return _run(call, outputs)


def _turned(x: Any) -> Any:
    """The transpose of an array or an Output. A vector counts as a row."""
    shape = getattr(x, "shape", None)
    if not shape:
        return x
    if isinstance(x, Output):
        return Output((*shape[::-1], 1)[:2], x.dtype)
    return x[:, None] if len(shape) == 1 else x.swapaxes(-1, -2)


def _run_turned(call: Call, outputs: _Outputs | None) -> Any:
    """The call is the transposed product, but its epilogue's operands and its results are the caller's."""
    call.inputs = {name: _turned(x) for name, x in call.inputs.items()}
    if outputs is None:
        return _turned(_run(call, None))
    if not isinstance(outputs, Mapping):
        return tuple(_turned(x) for x in _run(call, outputs))
    d, *results = _run(call, {name: _turned(output) for name, output in outputs.items()})
    ranks = [len(getattr(output, "shape", None) or ()) for output in outputs.values()]
    return _turned(d), *(x[:, 0] if rank == 1 else _turned(x) for x, rank in zip(results, ranks, strict=True))


def _add_bias_as_input(call: Call, bias: Any) -> None:
    """The matrices of a batch would share a bias."""
    if call.epilogue is None and call.inputs:
        raise TypeError(f"unexpected keyword argument '{next(iter(call.inputs))}': there is no epilogue")
    call.epilogue = re.sub(r"\bx\b", "(x + bias)", call.epilogue or "x")
    call.inputs["bias"] = bias[..., None, :]


def optimize(model: _Model) -> _Model:
    """Has a PyTorch model's linear layers, MLPs, experts and quantised layers run on gemmjit. Changes it in place."""
    from ._optimize import swap_layers

    swap_layers(model)
    return model


def counters() -> dict[str, int]:
    """Returns this process's totals: calls, hits, compiles, disk_hits and wait_ns."""
    return _native.counters()


def wait() -> None:
    """Waits for the compiles that the `background` mode has started, and raises the error of one that failed."""
    _native.wait()
