"""GEMM kernels compiled for the problem at hand, for PyTorch tensors and CuPy arrays."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

from . import _native
from ._command import cached_kernels, warm
from ._native import Error

__all__ = ["Error", "cached_kernels", "counters", "linear", "matmul", "wait", "warm"]
__version__ = _native.version

_Array = TypeVar("_Array")
_Precision = Literal["standard", "strict"]

_multiply_by_type: dict[type, Callable[..., Any]] = {}


def _multiply_for(x: object) -> Callable[..., Any]:
    """Imports a framework only once one of its arrays has come."""
    if hasattr(x, "grad_fn"):
        from .torch import _multiply
    elif type(x).__name__ == "ndarray" and type(x).__module__.startswith("cupy"):
        from ._cupy import _multiply
    else:
        raise TypeError(f"gemmjit takes PyTorch tensors and CuPy arrays on a GPU, not {type(x)}")
    _multiply_by_type[type(x)] = _multiply
    return _multiply


def matmul(
    a: _Array,
    b: _Array,
    *,
    out: _Array | None = None,
    precision: _Precision = "standard",
    batch_invariant: bool = False,
) -> _Array:
    """Returns `a @ b` by NumPy's rules, computed on the framework's current stream."""
    multiply = _multiply_by_type.get(type(a)) or _multiply_for(a)
    result: _Array = multiply(a, b, None, out, False, None, precision, batch_invariant)
    return result


def linear(
    x: _Array,
    weight: _Array,
    bias: _Array | None = None,
    *,
    activation: Literal["relu", "gelu", "silu"] | None = None,
    out: _Array | None = None,
    precision: _Precision = "standard",
    batch_invariant: bool = False,
) -> _Array:
    """Returns `activation(x @ weight.T + bias)`, from one kernel. GELU is the tanh approximation."""
    multiply = _multiply_by_type.get(type(x)) or _multiply_for(x)
    result: _Array = multiply(x, weight, bias, out, True, activation, precision, batch_invariant)
    return result


def counters() -> dict[str, int]:
    """Returns this process's totals: calls, hits, compiles, disk_hits and wait_ns."""
    return _native.counters()


def wait() -> None:
    """Waits for the compiles that the `background` mode has started, and raises the error of one that failed."""
    _native.wait()
