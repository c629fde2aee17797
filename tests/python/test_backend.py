"""torch.compile(backend="gemmjit") beside eager PyTorch: the numbers, and what was fused."""

import os
import tempfile
import unittest
from typing import Any
from unittest import mock

from inductor_support import without_code_generation
from test_fused import trained
from test_quantised import checkpoint
from torch_support import DEVICE, HAS_GPU, HAS_TORCH, ModelCase, cases, normal

import gemmjit
from gemmjit._terms import Terms, epilogue_of

if HAS_TORCH:
    import torch
    from torch.nn import functional as f

    from gemmjit import _eager, quantised

X, W, BIAS, Y = (2, 4, 16), (24, 16), (24,), (2, 4, 24)


def swiglu(x: Any, gate: Any, up: Any, down: Any) -> Any:
    return x + f.linear(f.silu(f.linear(x, gate)) * f.linear(x, up), down)


def mlp(x: Any, first: Any, bias: Any, second: Any) -> Any:
    return f.linear(f.gelu(f.linear(x, first, bias)), second)


def joined(gate: Any, up: Any) -> Any:
    return f.silu(gate) * up


def by_hand(x: Any) -> Any:
    return 0.5 * x * (1 + torch.tanh(0.7978845608028654 * (x + 0.044715 * x**3)))


def written_between(x: Any, w: Any, r: Any) -> Any:
    y = x @ w.T
    x.mul_(2)
    r.add_(1)
    return y + r, x, r


def used_between(x: Any, gate: Any, up: Any) -> Any:
    first = x @ gate.T
    return first * (x @ (up + first.cumsum(0).mean()).T)


def softmax_gradient(x: Any, w: Any, p: Any) -> Any:
    y = x @ w.T * p
    return y - p * y.sum(-1, True)


# A function, the shapes of its arguments, and the epilogues that it should get.
FUSED = {
    "swiglu": (swiglu, [X, W, W, W[::-1]], ["d = silu(gate) * up", "d = in0 + x"]),
    "gelu": (mlp, [X, W, BIAS, W[::-1]], ["d = gelu_erf(x)", None]),
    "gelu_by_hand": (lambda x, w: by_hand(x @ w.T), [X, W], ["d = gelu(x)"]),
    "halves": (lambda x, w, b: joined(*f.linear(x, w, b).chunk(2, -1)), [X, W, BIAS], ["d = silu(gate) * up"]),
    "slices": (lambda x, w: joined((y := x @ w.T)[..., 12:], y[..., :12]), [X, W], ["d = silu(up) * gate"]),
    "biased_gate": (
        lambda x, v, w, b, c: f.linear(x, v, b).sigmoid() * f.linear(x, w, c),
        [X, W, W, BIAS, BIAS],
        ["d = sigmoid(gate + in0) * (up + in1)"],
    ),
    "broadcasts": (
        lambda x, w, g, t, s: (x @ w.T * g.exp() - t) / (2 + s * s),
        [X, W, BIAS, (2, 4, 1), ()],
        ["d = ((x * exp(in0)) - in1) / ((in2 * in2) + 2)"],
    ),
    "used_twice": (lambda x, w: (y := x @ w.T, y.relu(), y.relu().clone()), [X, W], ["out1 = x"]),
    "addmm": (
        lambda c, a, b: torch.addmm(c, a, b, alpha=2, beta=-1).sub(c, alpha=3),
        [(8, 1), (8, 16), (16, 24)],
        ["d = ((2 * x) + (-1 * in0)) - (3 * in0)"],
    ),
    "batch": (lambda a, b, c: (a @ b).clamp(-1, 2) + c, [X, (2, 16, 24), Y], ["d = min(max(x, -1), 2) + in0"]),
    "leaky": (lambda x, w: f.leaky_relu(x @ w.T, 0.25), [X, W], ["d = (x > 0) ? x : (x * 0.25)"]),
    "sum": (lambda x, w: (y := (x @ w.T).tanh(), y.sum((0, 1))), [X, W], ["d = tanh(x); sum0 = sum(d)"]),
    "gate_used_between": (used_between, [X, W, W], [None, "d = in0 * x"]),
    "written": (written_between, [X, W, Y], ["d = x + (in0 + 1)"]),
}
# A function whose GEMMs should get no epilogue, its shapes, and a part of the reason.
LEFT = {
    "unknown": (lambda x, w: (x @ w.T).sin(), [X, W], "an epilogue has no sin"),
    "floor": (lambda x, w: (x @ w.T).div(64, rounding_mode="floor"), [X, W], "lacks its options"),
    "own_maximum": (lambda x, w: (y := x @ w.T) - y.amax(-1, True), [X, W], "depends on the product"),
    "part_of_rows": (lambda x, w, r: x @ w.T + r, [X, W, (4, 24)], "over a part of the rows"),
    "broadcast_product": (lambda x, w, r: x @ w.T + r, [(4, 16), W, Y], "broadcasts the product"),
    "heads": (lambda x, w, g: (x @ w.T).view(2, 4, 4, 6) * g, [X, W, (6,)], "divides or joins rows"),
    "transposed": (lambda x, w, r: (x @ w.T).T + r, [(24, 16), W, BIAS], "has no permute"),
    "narrower": (lambda x, w: (x @ w.T).to(torch.float8_e4m3fn).float(), [X, W], "gives torch.float8_e4m3fn"),
    "mask": (lambda x, w: x @ w.T > 0, [X, W], "more would be stored"),
    "infinity": (lambda x, w: (x @ w.T).clamp(max=torch.inf), [X, W], "cannot hold inf"),
    "thirds": (lambda x, w: joined(*(x @ w.T).chunk(3, -1)[:2]), [X, W], "has no split"),
    "read_again": (softmax_gradient, [X, W, Y], "would read its input again"),
    "halves_of_columns": (lambda x, w: joined(*(x @ w.T).chunk(2, 0)), [(24, 16), W], "has no split"),
}


class Activations(unittest.TestCase):
    def test_a_formula_that_is_nearly_one_is_not_taken_for_it(self) -> None:
        terms = Terms()
        x, apply, one = terms.apply("x"), terms.apply, terms.number(1)
        sigmoid = apply("/", one, apply("+", apply("exp", apply("negate", x)), one))
        for term, text in [
            (apply("*", sigmoid, x), "silu(x)"),
            (apply("+", sigmoid, terms.number(1e-30)), "sigmoid(x) + 1e-30"),
            (apply("*", sigmoid, terms.number(1.000001)), "sigmoid(x) * 1.000001"),
            (apply("min", apply("silu", x), terms.number(1000)), "min(silu(x), 1000)"),
            (apply("/", x, apply("*", apply("silu", x), x)), "x / (silu(x) * x)"),
        ]:
            self.assertEqual(epilogue_of({"d": term}), (f"d = {text}", {}))


class Compiled(ModelCase):
    def setUp(self) -> None:
        super().setUp()
        torch.compiler.reset()

    def compare(self, function: Any, *inputs: Any, compiled: Any = None, tolerance: float = 1e-4) -> list[Any]:
        compiled = compiled or torch.compile(function, backend="gemmjit", fullgraph=True)
        theirs = function(*(x.clone() for x in inputs))
        self.launches.clear()
        ours = compiled(*inputs)
        torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance, check_stride=True)
        return self.epilogues()


class Rewriting(Compiled):
    def setUp(self) -> None:
        super().setUp()
        self.enter(without_code_generation())

    @cases(**FUSED)
    def test_fuses(self, case: Any) -> None:
        function, shapes, epilogues = case
        found = self.compare(function, *(normal(*shape) / 2 for shape in shapes))
        self.assertEqual([x and x[: len(y or "")] for x, y in zip(found, epilogues, strict=True)], epilogues, found)

    @cases(**LEFT)
    def test_leaves(self, case: Any) -> None:
        function, shapes, reason = case
        explanation = self.explanation()
        self.assertEqual(set(self.compare(function, *(normal(*shape) for shape in shapes))), {None})
        self.assertIn(reason, explanation.getvalue())

    def test_what_gemmjit_is_no_faster_at_stays_pytorchs(self) -> None:
        explanation, x = self.explanation(), normal(8, 8)
        self.assertEqual(self.compare(lambda x: x @ x, x.double()), [])
        self.assertEqual(self.compare(lambda x: x @ x.T, normal(8, 1)), [])
        self.addCleanup(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("high")
        self.assertEqual(self.compare(lambda x: x @ x, x, tolerance=0.1), [])
        self.assertRegex(explanation.getvalue(), "(?s)no faster in torch.float64.*TF32 is allowed")

    def test_a_long_chain_is_cut(self) -> None:
        def chain(x: Any, w: Any, *others: Any) -> Any:
            return sum(others, x @ w.T)

        (epilogue,) = self.compare(chain, normal(*X), normal(*W), *(normal(*Y) for _ in range(10)))
        self.assertEqual(epilogue.count("in"), 8)

    def test_both_passes_of_a_gate_with_dynamic_shapes(self) -> None:
        compiled = torch.compile(swiglu, backend="gemmjit", fullgraph=True, dynamic=True)
        self.enter(torch._dynamo.config.patch(error_on_recompile=True))
        for x in (X, (3, 5, 16)):
            self.check_gradients(compiled, swiglu, *trained(x, W, W, W[::-1]))
            found = list(filter(None, self.epilogues()))
            self.assertEqual(found[:2], ["out1 = gate; out2 = up; d = silu(gate) * up", "d = in0 + x"])
            self.assertEqual(["silu(" in x for x in found[2:]], [True, False, False])  # and two sums of gradients

    def test_both_passes_of_gelu(self) -> None:
        compiled = torch.compile(mlp, backend="gemmjit", fullgraph=True)
        self.check_gradients(compiled, mlp, *trained(X, W, BIAS, W[::-1], dtype="bfloat16"), tolerance=2e-2)
        expected = ["out1 = x; d = gelu_erf(x)", "d = x * gelu_erf_slope(in0); sum0 = sum(d)"]
        self.assertEqual(list(filter(None, self.epilogues())), expected)

    def test_an_input_is_read_in_its_own_type_and_not_before_its_cast(self) -> None:
        def residual(x: Any, w: Any, r: Any) -> Any:
            return r.float().cumsum(-1).bfloat16() + x @ w.T

        inputs = [normal(*shape, dtype="bfloat16") for shape in (X, W, Y)]
        with mock.patch.object(_eager, "launch", wraps=_eager.launch) as launch:
            self.assertEqual(self.compare(residual, *inputs, tolerance=4e-2), ["d = in0 + x"])
        self.assertEqual(launch.call_args.args[0].inputs["in0"].dtype, torch.bfloat16)

    def test_patches_are_embedded_by_a_gemm_in_both_passes(self) -> None:
        def embed(x: Any, w: Any, bias: Any) -> Any:
            return f.conv2d(x, w, bias, stride=(2, 4))

        compiled, weights = torch.compile(embed, backend="gemmjit", fullgraph=True), trained((16, 3, 2, 4), (16,))
        self.enter(torch._dynamo.config.patch(error_on_recompile=True))
        for x in (normal(2, 3, 7, 9), normal(5, 3, 4, 12)):  # the first has an edge that no patch covers
            torch._dynamo.mark_dynamic(x, (0, 2, 3))
            self.launches.clear()
            self.check_gradients(compiled, embed, x, *weights)
            self.assertEqual([k for k, _ in self.launches], [24, len(x) * 6])

    def test_only_a_convolution_of_patches_is_taken(self) -> None:
        def several(x: Any, w: Any, many: Any, video: Any, cube: Any) -> Any:
            left = [f.conv2d(x, w, stride=2, **options) for options in ({"padding": 1}, {"dilation": 2})]
            left += f.conv2d(x, w), f.conv2d(x, w[:3, :1], stride=2, groups=3), f.conv2d(many, many, stride=2)
            return (
                left,
                f.conv_transpose2d(x, w[:3], stride=2),
                f.conv2d(x, w, stride=2),
                f.conv3d(video, cube, stride=2),
            )

        self.enter(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
        x = normal(2, 3, 4, 6).contiguous(memory_format=torch.channels_last)
        others = [normal(*shape) for shape in ((8, 3, 2, 2), (8, 8, 2, 2), (2, 3, 2, 4, 4), (8, 3, 2, 2, 2))]
        self.assertEqual(self.compare(several, x, *others), [None, None])

    def test_autocast(self) -> None:
        inputs = [normal(*shape) / 4 for shape in (X, W, W, W[::-1])]
        with torch.autocast(DEVICE, torch.bfloat16):
            self.assertEqual(self.compare(swiglu, *inputs, tolerance=2e-2), FUSED["swiglu"][2])

    def test_quantised_layers_get_epilogues_too(self) -> None:
        gate, up, down = (quantised.Linear(*checkpoint("awq", 128, 128)[:2]) for _ in range(3))
        x = normal(4, 128, dtype="float16") / 4
        self.assertEqual(
            self.compare(lambda x: x + down(joined(gate(x), up(x))), x, tolerance=1e-2), FUSED["swiglu"][2]
        )

    def test_groups(self) -> None:
        def experts(x: Any, w: Any, ends: Any) -> Any:
            return joined(*f.grouped_mm(x, w.mT, offs=ends).chunk(2, -1))

        inputs = normal(16, 16, dtype="bfloat16") / 4, normal(3, 32, 16, dtype="bfloat16")
        ends = torch.tensor([5, 5, 16], dtype=torch.int32, device=DEVICE)
        self.assertEqual(self.compare(experts, *inputs, ends, tolerance=2e-2), ["d = silu(gate) * up"])

    def test_a_call_with_its_own_epilogue_is_kept(self) -> None:
        found = self.compare(lambda x, w: gemmjit.linear(x, w, epilogue="x * x") + 1, normal(*X), normal(*W))
        self.assertEqual(found, ["x * x"])

    def test_a_graph_that_is_not_understood_stays(self) -> None:
        def forget(graph: Any) -> None:
            next(iter(graph.nodes)).meta.clear()

        compiled = torch.compile(torch.mm, backend="gemmjit", options={"post_grad_custom_pre_pass": forget})
        self.assertEqual(self.compare(torch.mm, normal(8, 8), normal(8, 8), compiled=compiled), [])

    def test_the_users_own_pass_and_options_hold(self) -> None:
        seen: list[Any] = []
        options = {"post_grad_custom_pre_pass": seen.append, "emulate_precision_casts": True}
        compiled = torch.compile(torch.mm, backend="gemmjit", options=options)
        self.assertEqual((self.compare(torch.mm, normal(8, 8), normal(8, 8), compiled=compiled), len(seen)), ([], 1))


class WithInductor(Compiled):
    """With its caches. Nothing is left that it would need a C++ compiler for."""

    def setUp(self) -> None:
        super().setUp()
        self.enter(mock.patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=self.enter(tempfile.TemporaryDirectory())))
        self.enter(torch._inductor.config.patch({"cpp.vec_isa_ok": False, "pattern_matcher": HAS_GPU}))

    def test_a_cached_graph_is_ours_alone_and_is_explained(self) -> None:
        inputs, counters = [normal(*shape) / 2 for shape in (X, W, W, W[::-1])], torch._dynamo.utils.counters

        def hits() -> Any:
            torch.compiler.reset()
            counters.clear()
            self.assertEqual(self.compare(swiglu, *inputs), FUSED["swiglu"][2])
            return counters["inductor"]["fxgraph_cache_hit"]

        self.assertEqual([hits(), hits()], [0, 1])
        explanation = self.explanation()
        self.assertEqual(hits(), 0)
        self.assertIn("[8, 16] -> [8, 24] in float32 twice: d = silu(gate) * up", explanation.getvalue())

    def test_training_with_dynamic_shapes(self) -> None:
        def layer(x: Any, first: Any, bias: Any, second: Any) -> Any:
            return mlp(x, first, bias, second) + x

        compiled = torch.compile(layer, backend="gemmjit", fullgraph=True)
        for x in (X, (3, 5, 16)):
            inputs = trained(x, W, BIAS, W[::-1], dtype="bfloat16")
            torch._dynamo.mark_dynamic(inputs[0], (0, 1))
            self.check_gradients(compiled, layer, *inputs, tolerance=2e-2)
            self.assertEqual(len(list(filter(None, self.epilogues()))), 4)

    @unittest.skipUnless(HAS_GPU, "it needs a GPU, and a PyTorch for it")
    def test_cuda_graphs(self) -> None:
        compiled = torch.compile(swiglu, backend="gemmjit", mode="reduce-overhead")
        for _ in range(4):
            launched = self.compare(swiglu, *(normal(*shape) / 2 for shape in (X, W, W, W[::-1])), compiled=compiled)
        self.assertEqual(launched, [])  # by Python, which a replay goes round
