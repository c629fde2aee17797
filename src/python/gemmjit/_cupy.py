"""CuPy's arrays."""

from typing import Any

import cupy

from ._framework import Framework


def _capsule(x: Any) -> object:
    if not isinstance(x, cupy.ndarray):
        raise TypeError(f"a CuPy array cannot be mixed with {type(x)}")
    return x.__dlpack__(stream=-1)


_multiply = Framework(
    capsule=_capsule,
    address=lambda x: x.data.ptr,
    packed=cupy.ascontiguousarray,
    empty=lambda _, shape, dtype: cupy.empty(shape, dtype),
    current_device=cupy.cuda.runtime.getDevice,
    on_device=cupy.cuda.Device,
    current_stream=lambda _: cupy.cuda.get_current_stream().ptr,
).multiply
