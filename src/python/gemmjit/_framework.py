"""One call, for any framework whose arrays speak DLPack."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from ._native import Product


@dataclass(frozen=True, slots=True)
class Framework:
    capsule: Callable[[Any], object]  # must not wait for any stream
    address: Callable[[Any], int]
    packed: Callable[[Any], Any]
    empty: Callable[[Any, tuple[int, ...], str], Any]  # packed, beside this array, of this shape and dtype
    current_device: Callable[[], int]
    on_device: Callable[[int], AbstractContextManager[Any]]
    current_stream: Callable[[int], int]

    def multiply(
        self,
        a: Any,
        b: Any,
        bias: Any,
        out: Any,
        linear: bool,
        activation: str | None,
        precision: str,
        batch_invariant: bool,
    ) -> Any:
        capsule = self.capsule
        product = Product(capsule(a), capsule(b), None if bias is None else capsule(bias), linear)
        device = product.device
        if device != self.current_device():
            with self.on_device(device):
                return self.multiply(a, b, bias, out, linear, activation, precision, batch_invariant)
        if unfit := product.unfit:
            a, b, bias = [self.packed(x) if unfit >> i & 1 else x for i, x in enumerate((a, b, bias))]
            product = Product(capsule(a), capsule(b), None if bias is None else capsule(bias), linear)
        if out is None:
            out = self.empty(a, product.shape, product.dtype)
            result: object = self.address(out)  # which takes less time to get than a capsule
        else:
            result = capsule(out)
        product.run(result, self.current_stream(device), activation, precision, batch_invariant)
        return out
