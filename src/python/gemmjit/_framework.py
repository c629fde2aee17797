"""One call, for any framework whose arrays speak DLPack."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

from ._call import NO_AUXILIARY, Addend, Call, Output
from ._native import Product


@dataclass(frozen=True, slots=True)
class Framework:
    capsule: Callable[[Any], object]  # must not wait for any stream
    address: Callable[[Any], int]
    packed: Callable[[Any], Any]
    empty: Callable[[Any, Sequence[int], Any], Any]  # packed, beside this array, of this shape and dtype or its name
    current_device: Callable[[], int]
    on_device: Callable[[int], AbstractContextManager[Any]]
    current_stream: Callable[[int], int]
    is_conjugated: Callable[[Any], bool] = lambda _: False  # so that its memory holds the conjugates of its values

    def multiply(self, call: Call) -> list[Any]:
        """Returns the result, and then the epilogue's outputs."""
        product = self._product(call)
        device = product.device
        if device != self.current_device():
            with self.on_device(device):
                return self.multiply(call)
        if unfit := product.unfit:
            call = call.with_operands([self.packed(x) if unfit >> i & 1 else x for i, x in enumerate(call.operands())])
            product = self._product(call)
        is_complex = product.is_complex
        if is_complex and self.is_conjugated(call.bias):
            return self.multiply(replace(call, bias=call.bias * 1))
        out = call.out
        if out is None and call.out_dtype is None:
            out = self.empty(call.a, product.shape, product.dtype)
            result: object = self.address(out)  # which takes less time to get than a capsule
        else:
            out = self.empty(call.a, product.shape, call.out_dtype) if out is None else out
            result = self.capsule(out)
        if is_complex:
            self._set_complex(product, call, out)
        results = [out, *self._add_outputs(product, call)] if call.outputs else [out]
        stream = self.current_stream(device)
        product.run(result, stream, call.activation, call.epilogue, call.precision, call.batch_invariant)
        return results

    def _product(self, call: Call) -> Product:
        capsule = self.capsule
        bias = None if call.bias is None else capsule(call.bias)
        up = None if call.up is None else capsule(call.up)
        aux = None if call.aux is NO_AUXILIARY else [None if x is None else capsule(x) for x in call.aux]
        product = Product(capsule(call.a), capsule(call.b), bias, up, call.linear, call.gate, aux, call.quantisation)
        if call.epilogue is not None:
            call.reductions()
            for name, x in call.inputs.items():
                product.add_input(name, capsule(x))
        return product

    def _set_complex(self, product: Product, call: Call, out: Any) -> None:
        c, alpha, beta = call.addend or Addend()
        if self.is_conjugated(out):
            raise ValueError("out is a conjugated view")
        product.set_complex(self.is_conjugated(call.a), self.is_conjugated(call.b), alpha, beta)
        if beta != 0 and c is not out:
            product.check_out(self.capsule(out))
            out[...] = c

    def _add_outputs(self, product: Product, call: Call) -> list[Any]:
        shape, dtype = product.shape, product.dtype
        arrays = []
        for name, output, reduction in call.settled_outputs(shape, dtype, dtype if dtype == "float64" else "float32"):
            array = self.empty(call.a, *output) if isinstance(output, Output) else output  # type: ignore[arg-type]
            product.add_output(name, self.capsule(array), bool(reduction))
            if 0 in shape:  # so that no kernel runs
                array[...] = 0
            arrays.append(array)
        return arrays
