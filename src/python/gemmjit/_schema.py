"""A call as the arguments of a PyTorch operator, and the results that those promise."""

from typing import Any

import torch
from torch import Tensor

from ._call import NO_AUXILIARY, Auxiliary, Call, Output, Quantisation
from ._quantised import rows_of

# Names stand in one string with spaces between them. An output is NAME:DTYPE:RANK, and takes so many of `sizes`. A
# dtype or a rank that is left out has its default.
SCHEMA = (
    "(Tensor a, Tensor b, Tensor? bias, Tensor? up, Tensor[] inputs, SymInt[] sizes, str input_names, str outputs, "
    "bool linear, str? activation, str precision, bool batch_invariant, ScalarType? out_dtype, str? epilogue, "
    f"str? gate, {', '.join(f'Tensor? {name}=None' for name in Auxiliary._fields)}, "
    "str? format=None, int width_a=0, int depth_a=0, int width_b=0, int depth_b=0) -> Tensor[]"
)

DTYPES = {name: dtype for name, dtype in vars(torch).items() if isinstance(dtype, torch.dtype)}


def arguments_of(call: Call) -> tuple[Any, ...]:
    sizes: list[int] = []
    outputs = []
    for name, (shape, dtype) in call.outputs.items():
        if not name.isidentifier():
            raise ValueError(f"'{name}' cannot name an output")
        outputs.append(f"{name}:{'' if dtype is None else dtype}:{'' if shape is None else len(shape)}")
        sizes.extend(() if shape is None else shape)
    tensors = call.a, call.b, call.bias, call.up, list(call.inputs.values())
    options = call.linear, call.activation, call.precision, call.batch_invariant, call.out_dtype
    names = " ".join(call.inputs), " ".join(outputs)
    return *tensors, sizes, *names, *options, call.epilogue, call.gate, *call.aux, *call.quantisation


def call_of(*arguments: Any) -> Call:
    a, b, bias, up, inputs, sizes, input_names, outputs, *options = arguments
    linear, activation, precision, batch_invariant, out_dtype, epilogue, gate, *rest = options
    call = Call(a, b, bias, linear, activation, precision, batch_invariant, None, out_dtype, epilogue, gate=gate, up=up)
    if rest:  # PyTorch leaves out those at the end that have their defaults
        aux, call.quantisation = Auxiliary(*rest[: len(NO_AUXILIARY)]), Quantisation(*rest[len(NO_AUXILIARY) :])
        call.aux = NO_AUXILIARY if all(x is None for x in aux) else aux
    call.inputs = dict(zip(input_names.split(), inputs, strict=True))
    sizes = iter(sizes)
    for output in outputs.split():
        name, dtype, rank = output.split(":")
        shape = tuple(next(sizes) for _ in range(int(rank))) if rank else None
        call.outputs[name] = Output(shape, DTYPES[dtype.removeprefix("torch.")] if dtype else None)
    return call


def product_dtype(call: Call) -> Any:
    if call.a.dtype == torch.int8 and call.aux.scale_a is None and call.aux.scale_b is None:
        return torch.int32
    return next((x.dtype for x in (call.a, call.b) if x.dtype.itemsize > 1), torch.bfloat16)


def sum_dtype(dtype: Any) -> Any:
    return dtype if dtype == torch.float64 or dtype.is_complex else torch.float32


def fake_results(call: Call) -> list[Tensor]:
    a, b, dtype = call.a, call.b, product_dtype(call)
    ends, index = call.aux.ends, call.aux.picks
    if call.linear:
        width = rows_of(b, call.quantisation.format)
        shape = (
            *(a.shape[:-1] if index is None else index.shape),
            width // 2 if call.gate and call.up is None else width,
        )
    elif ends is not None:
        shape = (ends.shape[0], a.shape[0], b.shape[1])
    else:
        columns = b.shape[-1:] if b.dim() > 1 else ()
        shape = (*torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *columns)
    outputs = [output for _, output, _ in call.settled_outputs(shape, dtype, sum_dtype(dtype))]
    return [a.new_empty(size, dtype=kind) for size, kind in [(shape, call.out_dtype or dtype), *outputs]]
