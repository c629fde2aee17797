"""What one call asks for, in any framework."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from . import _native


class Output(NamedTuple):
    """A further result of an epilogue.

    By default a `sum` or an `amax` is a scalar in the type of the sums, and any other is like a plain product.
    """

    shape: Sequence[int] | None = None
    dtype: Any = None


class Auxiliary(NamedTuple):
    """A layer's groups divide the rows of a, and its index picks them. Any other product's divide k, and its index
    picks rows of b. Only a layer has quantised operands.
    """

    ends: Any = None
    picks: Any = None  # the index
    scale_a: Any = None
    scale_b: Any = None
    zeros: Any = None
    g_idx: Any = None
    up_scale: Any = None
    up_zeros: Any = None


class Quantisation(NamedTuple):
    """The weight's 4-bit format, and the blocks of both scales: 0 by 0 for a scalar or a vector."""

    format: str | None = None
    width_a: int = 0
    depth_a: int = 0
    width_b: int = 0
    depth_b: int = 0


class Addend(NamedTuple):
    """What `addmm` adds to a complex product, which takes no epilogue."""

    c: Any = None
    alpha: complex = 1
    beta: complex = 0


NO_AUXILIARY = Auxiliary()
OWN_OPERANDS = 4 + len(NO_AUXILIARY)  # those of a call that come before its epilogue's inputs


@dataclass(slots=True)
class Call:
    a: Any
    b: Any
    bias: Any = None
    linear: bool = False  # b is a layer's weight
    activation: str | None = None
    precision: str = "standard"
    batch_invariant: bool = False
    out: Any = None
    out_dtype: Any = None
    epilogue: str | None = None
    inputs: dict[str, Any] = field(default_factory=dict)
    outputs: dict[str, Any] = field(default_factory=dict)  # each an Output, or the array to write
    gate: str | None = None
    up: Any = None  # a separate gate's second weight
    aux: Auxiliary = NO_AUXILIARY
    quantisation: Quantisation = Quantisation()  # noqa: RUF009
    addend: Addend | None = None

    def operands(self) -> list[Any]:
        """The arrays that it reads, with None for those that it lacks."""
        return [self.a, self.b, self.bias, self.up, *self.aux, *self.inputs.values()]

    def with_operands(self, operands: Sequence[Any]) -> "Call":
        """It is on the way of many launches, and `dataclasses.replace` would take as long as one."""
        a, b, bias, up = operands[:4]
        aux = self.aux if self.aux is NO_AUXILIARY else Auxiliary(*operands[4:OWN_OPERANDS])
        inputs = dict(zip(self.inputs, operands[OWN_OPERANDS:], strict=True)) if self.inputs else {}
        options = self.linear, self.activation, self.precision, self.batch_invariant, self.out, self.out_dtype
        fused = self.epilogue, inputs, self.outputs, self.gate
        return Call(a, b, bias, *options, *fused, up, aux, self.quantisation, self.addend)

    def reductions(self) -> tuple[str, ...]:
        """For each output "", "sum" or "amax". Raises the error of a bad epilogue."""
        if self.epilogue is None:
            return ()
        return _reductions(self.epilogue, tuple(self.inputs), tuple(self.outputs), self.gate is not None)

    def settled_outputs(self, shape: Sequence[int], dtype: Any, sum_dtype: Any) -> Iterator[tuple[str, Any, str]]:
        """Each output's name, its array or an Output with no default left, and its reduction."""
        for (name, output), reduction in zip(self.outputs.items(), self.reductions(), strict=True):
            if isinstance(output, Output):
                usual_shape, usual_dtype = ((), sum_dtype) if reduction else (shape, dtype)
                output = Output(
                    usual_shape if output.shape is None else output.shape,
                    usual_dtype if output.dtype is None else output.dtype,
                )
            yield name, output, reduction


@lru_cache(maxsize=1024)
def _reductions(epilogue: str, inputs: tuple[str, ...], outputs: tuple[str, ...], gated: bool) -> tuple[str, ...]:
    nodes, results = _native.parse(epilogue, inputs, outputs, gated)
    for name in inputs:
        if (name, []) not in nodes:  # which is how a misspelt option would pass
            raise TypeError(f"unexpected keyword argument '{name}': the epilogue has no such name")
    return tuple(reduction for _, reduction in results[1:])


def settle(call: Call, array: type, scalar: Callable[[Any, float], Any], join: Callable[[Any], Any]) -> None:
    """Checks the kinds of a fused call's arguments, makes arrays of its numbers, and joins a gate's two biases."""
    if call.epilogue is None and call.inputs:
        raise TypeError(f"unexpected keyword argument '{next(iter(call.inputs))}': there is no epilogue")
    if call.epilogue is None and (call.outputs or call.gate):
        raise ValueError("outputs and gates need an epilogue")
    if call.epilogue is not None and not isinstance(call.epilogue, str):
        raise TypeError(f"the epilogue must be a string, not {type(call.epilogue)}")
    if call.out is not None and call.out_dtype is not None:
        raise ValueError("out and out_dtype cannot both be given")
    for name, value in list(call.inputs.items()):
        if isinstance(value, (int, float)):
            call.inputs[name] = scalar(call.a, value)
        elif not isinstance(value, array):
            raise TypeError(f"the epilogue's input '{name}' must be a number or a {array}, not {type(value)}")
    for name, value in call.outputs.items():
        if not isinstance(value, (Output, array)):
            raise TypeError(f"the output '{name}' must be a gemmjit.Output or a {array}, not {type(value)}")
    if isinstance(call.bias, (tuple, list)):
        if call.up is None or len(call.bias) != 2 or not all(isinstance(bias, array) for bias in call.bias):
            raise TypeError("bias must be one array, or beside two weights a pair of arrays")
        if call.bias[0].shape != call.bias[1].shape:
            raise ValueError("the gate's bias and the up's differ in shape")
        call.bias = join(call.bias)
