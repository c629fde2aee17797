"""PyTorch: streams, autograd, torch.compile, graphs and the manual's examples."""

import dataclasses
import importlib
import re
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

from torch_support import BACKEND, HAS_GPU, HAS_TORCH, TorchCase, cases, normal

import gemmjit
from gemmjit._call import Auxiliary, Call

if HAS_TORCH:
    import torch


def activated(x: Any, activation: str | None) -> Any:
    if activation in ("gelu", "gelu_erf"):
        return torch.nn.functional.gelu(x, approximate="tanh" if activation == "gelu" else "none")
    return getattr(torch.nn.functional, activation)(x) if activation else x


class Operators(TorchCase):
    def test_matmul_gradients(self) -> None:
        for a, b in [((2, 8, 16), (16, 24)), ((2, 1, 8, 16), (3, 16, 24)), ((16,), (2, 16, 8)), ((8, 16), (16,))]:
            with self.subTest(a=a, b=b):
                self.check_gradients(gemmjit.matmul, torch.matmul, normal(*a, grad=True), normal(*b, grad=True))

    def test_linear_gradients(self) -> None:
        inputs = normal(2, 8, 16, grad=True), normal(24, 16, grad=True), normal(24, grad=True)
        kinds: list[Any] = [None, "relu", "gelu", "gelu_erf", "silu"]
        for kind in kinds:

            def ours(x: Any, weight: Any, bias: Any, kind: Any = kind) -> Any:
                return gemmjit.linear(x, weight, bias, activation=kind)

            def theirs(x: Any, weight: Any, bias: Any, kind: Any = kind) -> Any:
                return activated(torch.nn.functional.linear(x, weight, bias), kind)

            with self.subTest(kind):
                self.check_gradients(ours, theirs, *inputs)

    def test_pytorchs_setting_for_tf32_is_followed_unless_a_precision_is_given(self) -> None:
        module = importlib.import_module("gemmjit._eager")
        x, weight = normal(8, 16, grad=True), normal(24, 16)
        compiled = torch.compile(lambda: gemmjit.linear(x, weight), backend="eager", fullgraph=True)
        self.addCleanup(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        for setting, followed in (("highest", "standard"), ("high", "tf32")):
            torch.set_float32_matmul_precision(setting)
            with self.subTest(setting), mock.patch.object(module, "launch", wraps=module.launch) as launch:
                gemmjit.linear(x, weight).sum().backward()
                compiled()
                gemmjit.linear(x, weight, precision="standard")
                gemmjit.matmul(x.half(), weight.half().T)
                self.assertEqual(
                    [c.args[0].precision for c in launch.call_args_list], [followed] * 3 + ["standard"] * 2
                )

    def test_the_operators_pass_pytorchs_own_checks(self) -> None:
        importlib.import_module("gemmjit.torch")
        x, weight, bias = normal(2, 8, 16, grad=True), normal(24, 16, grad=True), normal(24, grad=True)
        torch.library.opcheck(torch.ops.gemmjit.linear.default, (x, weight, bias, "gelu"))
        torch.library.opcheck(torch.ops.gemmjit.matmul.default, (x, normal(16, 24, grad=True)))

    def test_a_trace_sees_a_call_that_needs_a_gradient(self) -> None:
        make_fx = importlib.import_module("torch.fx.experimental.proxy_tensor").make_fx
        traced = make_fx(lambda x, weight: gemmjit.linear(x, weight))(normal(8, 16), normal(24, 16, grad=True))
        x, weight = normal(8, 16), normal(24, 16)
        torch.testing.assert_close(traced(x, weight), x @ weight.T, rtol=1e-4, atol=1e-4)

    def test_a_backward_pass_may_be_traced_or_take_a_batch_of_gradients(self) -> None:
        make_fx = importlib.import_module("torch.fx.experimental.proxy_tensor").make_fx
        x, weight, grads = normal(8, 16, grad=True), normal(24, 16), normal(3, 8, 24)
        y = gemmjit.linear(x, weight)
        traced = make_fx(lambda grad: torch.autograd.grad(y, x, grad, retain_graph=True))(grads[0])
        torch.testing.assert_close(traced(grads[1]), (grads[1] @ weight,), rtol=1e-4, atol=1e-4)
        found = torch.autograd.grad(y, x, grads, is_grads_batched=True)
        torch.testing.assert_close(found, (grads @ weight,), rtol=1e-4, atol=1e-4)

    def test_a_call_with_other_operands_keeps_all_its_fields(self) -> None:
        call = Call(*(object() for _ in dataclasses.fields(Call)))  # type: ignore[arg-type]
        call.aux, call.inputs = Auxiliary(*range(8)), {"r": object()}
        self.assertEqual(call.with_operands(call.operands()), call)

    def test_addmm(self) -> None:
        inputs = normal(24, grad=True), normal(8, 16, grad=True), normal(16, 24, grad=True), normal(grad=True)
        self.check_gradients(
            lambda c, a, b, alpha: gemmjit.addmm(c, a, b, alpha=alpha, beta=-2),
            lambda c, a, b, alpha: alpha * (a @ b) - 2 * c,
            *inputs,
        )
        c, a, b, _ = (x.detach() for x in inputs)
        torch.testing.assert_close(gemmjit.addmm(c * torch.nan, a, b, beta=0), gemmjit.matmul(a, b))

    def test_compile(self) -> None:
        def block(x: Any, weight: Any, bias: Any) -> Any:
            return gemmjit.matmul(gemmjit.linear(x, weight, bias, activation="gelu") / 8, weight) + x

        compiled = torch.compile(block, fullgraph=True, dynamic=True, backend=BACKEND)
        for tokens in (8, 5):
            inputs = normal(2, tokens, 16, grad=True), normal(24, 16, grad=True), normal(24, grad=True)
            self.check_gradients(compiled, block, *inputs)


@unittest.skipUnless(HAS_GPU, "it needs a GPU, and a PyTorch for it")
class OnGpu(unittest.TestCase):
    def test_types(self) -> None:
        for a_type, b_type, result in [
            ("bfloat16", "bfloat16", torch.bfloat16),
            ("float64", "float64", torch.float64),
            ("float8_e4m3fn", "float8_e5m2", torch.bfloat16),
            ("float16", "float8_e4m3fn", torch.float16),
        ]:
            x, weight = normal(24, 64, dtype=a_type), normal(40, 64, dtype=b_type)
            expected = (x.double() @ weight.double().T).to(result)
            torch.testing.assert_close(gemmjit.linear(x, weight), expected, rtol=2e-2, atol=2e-2)

    def test_a_view_is_not_copied(self) -> None:
        a, b = normal(64, 80)[:, 3:67], normal(48, 64).T
        out = torch.empty(64, 48, device="cuda")
        before = torch.cuda.memory_stats()["allocation.all.allocated"]
        gemmjit.matmul(a, b, out=out)
        self.assertEqual(torch.cuda.memory_stats()["allocation.all.allocated"], before)
        torch.testing.assert_close(out, a @ b, rtol=1e-4, atol=1e-4)

    def test_a_first_call_is_captured_with_its_scratch_on_the_current_stream(self) -> None:
        a, b = normal(16, 65536), normal(65536, 16)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = gemmjit.matmul(a, b)
        for _ in range(2):
            a.normal_()
            graph.replay()
            torch.testing.assert_close(result.double(), a.double() @ b.double(), rtol=1e-4, atol=1e-2)

    def test_errors(self) -> None:
        a = normal(8, 8)
        with self.assertRaisesRegex(ValueError, "b is not on a CUDA or ROCm device"):
            gemmjit.matmul(a, a.cpu())
        with self.assertRaisesRegex(TypeError, "a has the dtype int64"):
            gemmjit.matmul(a.long(), a)
        with self.assertRaisesRegex(TypeError, "cannot be mixed with .*list"):
            gemmjit.matmul(a, [1.0] * 8)
        with self.assertRaisesRegex(ValueError, "out overlaps itself"):
            gemmjit.matmul(a, a, out=normal(1, 8).expand(8, 8))
        with self.assertRaisesRegex(ValueError, "out= cannot be used under autograd"):
            gemmjit.matmul(a, normal(8, 8, grad=True), out=normal(8, 8))

    @cases(
        python="docs/python.md",
        readme="README.md",
        models="docs/models.md",
        experts="docs/python-experts.md",
        quantised="docs/python-quantised.md",
    )
    def test_the_manuals_examples(self, page: str) -> None:
        examples = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / page).read_text(), re.DOTALL)
        self.assertTrue(examples)
        exec("".join(examples), {"__name__": "manual"})
