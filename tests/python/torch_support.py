"""What the tests of PyTorch's tensors share. With no GPU, PyTorch's own arithmetic takes the kernel's place."""

import contextlib
import importlib.util
import io
import itertools
import operator
import os
import unittest
from collections.abc import Callable
from typing import Any
from unittest import mock

from gemmjit import _native
from gemmjit._call import Call

HAS_TORCH = importlib.util.find_spec("torch") is not None
if HAS_TORCH:
    import torch
    from torch.nn import functional

    from gemmjit._schema import product_dtype, sum_dtype

E2M1 = (0, 0.5, 1, 1.5, 2, 3, 4, 6)
HAS_GPU = HAS_TORCH and torch.cuda.is_available()
DEVICE = "cuda" if HAS_GPU else "cpu"
BACKEND = "inductor" if HAS_GPU else "aot_eager"


def normal(*shape: int, dtype: str = "float32", grad: bool = False) -> Any:
    """The same numbers with a GPU and without."""
    return torch.randn(shape).to(DEVICE, getattr(torch, dtype)).requires_grad_(grad)


def cases(**arguments: Any) -> Callable[[Callable[..., None]], object]:
    """Makes a test of each case, which `pytest -n` can run side by side."""

    class Cases:
        def __init__(self, test: Callable[..., None]) -> None:
            self.test = test

        def __set_name__(self, owner: type, name: str) -> None:
            delattr(owner, name)
            for label, argument in arguments.items():
                setattr(owner, f"{name}_{label}", self.bound(argument))

        def bound(self, argument: Any) -> Callable[..., None]:
            return lambda case: self.test(case, argument)

    return Cases


def _function(label: str) -> Any:
    aten, one = torch.ops.aten, torch.ones_like
    functions = {
        **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "negate": operator.neg},
        **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq},
        **{"!=": operator.ne, "=": operator.pos, "min": torch.minimum, "max": torch.maximum, "none": operator.pos},
        "?": lambda c, a, b: torch.where(c != 0, a, b),
        "gelu": lambda x: functional.gelu(x, approximate="tanh"),
        "gelu_erf": functional.gelu,
        "silu": functional.silu,
        "relu_slope": lambda x: x > 0,
        "gelu_slope": lambda x: aten.gelu_backward(one(x), x, approximate="tanh"),
        "gelu_erf_slope": lambda x: aten.gelu_backward(one(x), x),
        "silu_slope": lambda x: aten.silu_backward(one(x), x),
    }
    return functions.get(label) or getattr(torch, label)


def _nibbles(words: Any, axis: int, order: Any = range(8)) -> Any:
    return torch.stack([words >> 4 * place & 15 for place in order], axis).flatten(axis - 1, axis)


def _scaled(x: Any, scale: Any, width: int = 0, depth: int = 0, g_idx: Any = None) -> Any:
    return x.double() * (1 if scale is None else _spread(scale.float(), x, width, depth, g_idx))


def _spread(scale: Any, x: Any, width: int, depth: int, g_idx: Any) -> Any:
    if width == 0:
        return scale
    scale = scale if width == 1 else scale[..., torch.arange(x.shape[-2]) // width, :]
    if g_idx is None:
        return scale[..., torch.arange(x.shape[-1]) // depth]
    return scale.gather(-1, g_idx.long()[..., None, :].expand(x.shape))


def _weight(call: Call, x: Any, scale: Any, zeros: Any) -> Any:
    format, _, _, width, depth = call.quantisation
    if format is not None:
        if format in ("gptq", "gptq_v2", "awq"):
            x, scale, zeros = x.mT, scale.mT, zeros.mT
        order = (0, 4, 1, 5, 2, 6, 3, 7) if format == "awq" else range(8)
        x = _nibbles(x, -2 if format == "awq" else -1, order)[..., : call.a.shape[-1]]
        if format.endswith("fp4"):
            x = torch.tensor([*E2M1, *(-value for value in E2M1)])[x]
        elif zeros is None:
            x = x - 8
        else:
            points = _nibbles(zeros, -2, order)[..., : x.shape[-2], :] + int(format == "gptq")
            x = x - _spread(points, x, 1, depth, call.aux.g_idx)
    return _scaled(x, scale, width, depth, call.aux.g_idx)


def _product(call: Call) -> tuple[Any, int | None]:
    """And how many of its rows are written, if not all."""
    aux, bias = call.aux, None if call.bias is None else call.bias.double()
    a = _scaled(call.a, aux.scale_a, *call.quantisation[1:3])
    b = _weight(call, call.b, aux.scale_b, aux.zeros)
    if call.up is not None:
        b = torch.cat([b, _weight(call, call.up, aux.up_scale, aux.up_zeros)])
    if aux.ends is None:
        return functional.linear(a, b, bias) if call.linear else a @ b, None

    def picked(x: Any) -> Any:
        if aux.picks is None:
            return x
        is_stored = (aux.picks >= 0) & (aux.picks < x.shape[-2])
        return x[..., aux.picks * is_stored, :].masked_fill(~is_stored[:, None], 0)

    ends = aux.ends.tolist()
    groups = [slice(*pair) for pair in itertools.pairwise([0, *ends])]
    if not call.linear:
        b = picked(b)
        return torch.stack([a[:, k] @ b[k] for k in groups]) if groups else a.new_empty(0, len(a), b.shape[1]), None
    a = picked(a).expand(len(groups), -1, -1)
    x = a.new_zeros(a.shape[1], b.shape[1])
    for group, rows in enumerate(groups):
        x[rows] = a[group, rows] @ b[group].T + (0 if bias is None else bias.expand(len(groups), -1)[group])
    return x, ends[-1]


def launch_on_cpu(call: Call) -> list[Any]:
    sums, usual = sum_dtype(call.a.dtype), product_dtype(call)
    x, written = _product(call)
    x = _function(call.activation or "none")(x.to(sums))
    named = {name: value.to(sums) for name, value in call.inputs.items()}
    if call.gate:
        named["gate"], named["up"] = (
            (x[..., ::2], x[..., 1::2]) if call.gate == "interleaved" else x.tensor_split(2, -1)
        )
    else:
        named["x"] = x
    shape = named["gate" if call.gate else "x"].shape
    nodes, ends = _native.parse(call.epilogue or "x", list(call.inputs), list(call.outputs), bool(call.gate))
    values: list[Any] = []
    for label, arguments in nodes:
        if arguments:
            values.append(_function(label)(*(values[i] for i in arguments)).to(sums))
        else:
            values.append(named[label] if label in named else torch.tensor(float(label), dtype=sums))
    kinds = [
        (shape, call.out_dtype or usual),
        *(x for _, x, _ in call.settled_outputs(shape, usual, sums)),
    ]
    results = []
    for (node, reduction), (size, dtype) in zip(ends, kinds, strict=True):
        value = values[node].expand(shape)
        if written is not None:
            value = value.masked_fill(torch.arange(shape[0])[:, None] >= written, 0 if reduction else torch.nan)
        if reduction == "amax":
            value = value.abs().amax([i for i in range(-len(shape), 0) if -i > len(size) or size[i] == 1], keepdim=True)
        if dtype.itemsize == 1:
            value = value.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max)
        results.append(torch.empty(size, dtype=dtype).copy_(value.sum_to_size(size)))
    return results


@unittest.skipUnless(HAS_TORCH, "PyTorch is not installed")
class TorchCase(unittest.TestCase):
    def launcher(self) -> Any:
        return importlib.import_module("gemmjit._eager").launch if HAS_GPU else launch_on_cpu

    def setUp(self) -> None:
        torch.manual_seed(0)
        launch = self.launcher()
        self.launches: list[tuple[int, str | None]] = []  # the k and the epilogue of each

        def recorded(call: Call) -> Any:
            self.launches.append((call.a.shape[-1], call.epilogue))
            return launch(call)

        patch = mock.patch("gemmjit._eager.launch", recorded)
        patch.start()
        self.addCleanup(patch.stop)

    def check_gradients(
        self, ours: Callable[..., Any], theirs: Callable[..., Any], *inputs: Any, tolerance: float = 1e-4
    ) -> None:
        """Compares all results, and the gradients of a loss that each has a part in, with `theirs` in f64."""
        found = []
        for function, given in ((ours, inputs), (theirs, [x.double() for x in inputs])):
            results = function(*given)
            results = results if isinstance(results, tuple) else (results,)
            weights = [torch.arange(y.numel(), device=y.device).cos().view(y.shape) for y in results]
            loss = sum((y * weight).sum() for y, weight in zip(results, weights, strict=True))
            needed = [x for x in given if x.requires_grad]
            found.append([*results, *torch.autograd.grad(loss, needed, materialize_grads=True)])
        for one, expected in zip(*found, strict=True):
            scale = expected.abs().max().item() if expected.numel() else 0
            torch.testing.assert_close(one.double(), expected, rtol=tolerance, atol=tolerance * scale)


class ModelCase(TorchCase):
    """Of the backend and `optimize`, which here take CPU tensors too."""

    def setUp(self) -> None:
        super().setUp()
        self.enter(mock.patch("gemmjit._serving.has_fast_kernels", lambda device: device.type == DEVICE))

    def enter(self, context: Any) -> Any:
        entered = context.__enter__()
        self.addCleanup(context.__exit__, None, None, None)
        return entered

    def epilogues(self) -> list[str | None]:
        """Of the launches since it was last called."""
        found = [epilogue for _, epilogue in self.launches]
        self.launches.clear()
        return found

    def explanation(self) -> Any:
        self.enter(mock.patch.dict(os.environ, GEMMJIT_EXPLAIN="1"))
        return self.enter(contextlib.redirect_stderr(io.StringIO()))
