"""Pointwise work, such as the nodes of a derivative, as the epilogue of a product that it does not read."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from . import _eager
from ._call import Call, Output
from ._derivative import Derivative
from ._schema import sum_dtype


def unread_product(like: Tensor, shape: Sequence[int], dtype: Any, epilogue: str, out_dtype: Any) -> Call:
    # With a k of 0 the planner would have only its portable kernels.
    factors = like.new_empty((*shape[:-1], 1), dtype=dtype), like.new_empty((shape[-1], 1), dtype=dtype)
    return Call(*factors, linear=True, out_dtype=out_dtype, epilogue=epilogue)


def evaluate(
    derivative: Derivative, wanted: Sequence[tuple[int, Any]], values: Mapping[str, Tensor], shape: Any, dtype: Any
) -> list[Tensor]:
    """Each wanted node in its dtype, which is the product's or that of its sums. The values broadcast to `shape`."""
    whole, known = shape or (1,), dict(values)
    results = {one: values[value].to(one[1]) for one in wanted if (value := derivative.value_at(one[0]))}
    missing = [one for one in dict.fromkeys(wanted) if one not in results]
    for one in derivative.passes(tuple(node for node, _ in missing)):
        first, *others = [missing[place][1] for place in one.places] or [sum_dtype(dtype)]
        call = unread_product(next(iter(known.values())), whole, dtype, one.epilogue, first)
        call.inputs = {f"v{i}": known[value] for i, value in enumerate(one.values)}
        call.outputs = {f"o{i}": Output(dtype=kind) for i, kind in enumerate(others, 1)}
        found = [x if shape else x[0] for x in _eager.fused(call)]
        if one.spills:
            known[one.spills] = found[0]
        else:
            results.update(zip((missing[place] for place in one.places), found, strict=True))
    return [x if (x := results[one]).shape == shape else x.expand(shape) for one in wanted]
