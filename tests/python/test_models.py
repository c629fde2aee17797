"""Small models of transformers, compiled and swapped, beside eager PyTorch."""

import copy
import importlib
import importlib.util
import unittest
from typing import Any

from inductor_support import without_code_generation
from test_transformers import HAS_TRANSFORMERS
from torch_support import DEVICE, HAS_GPU, HAS_TORCH, ModelCase, cases, normal

import gemmjit

if HAS_TORCH:
    import torch

SIZES = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2}
DECODER = {"vocab_size": 64, "num_key_value_heads": 1, "head_dim": 16, "use_cache": False, "tie_word_embeddings": True}
ENCODER: dict[str, Any] = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
MODELS: dict[str, tuple[str, Any]] = {
    "llama": ("CausalLM", DECODER),
    "qwen3_moe": ("CausalLM", DECODER | {"num_experts": 4, "num_experts_per_tok": 4, "moe_intermediate_size": 24}),
    "bert": ("MaskedLM", ENCODER | {"vocab_size": 64}),
    "vit": ("ImageClassification", ENCODER | {"image_size": 16, "patch_size": 8, "num_labels": 8}),
}
WAYS = {
    # With an earlier release on a CPU, transformers' experts break the graph.
    "compiled": lambda model: torch.compile(model, backend="gemmjit", fullgraph=torch.__version__ >= "2.11"),
    "swapped": gemmjit.optimize,
}
STEPS = 200
TRAINED = {("llama", "compiled"), ("qwen3_moe", "swapped")}  # on a CPU, where each takes seconds


def model_of(kind: str) -> Any:
    transformers, (task, options) = importlib.import_module("transformers"), MODELS[kind]
    config = transformers.AutoConfig.for_model(kind, initializer_range=0.1, **SIZES, **options)
    config.problem_type = "single_label_classification"  # which ViT would set in its first call, and be compiled again
    return getattr(transformers, f"AutoModelFor{task}").from_config(config).to(DEVICE, torch.bfloat16)


def batch_of(kind: str) -> dict[str, Any]:
    if kind == "vit":
        return {"pixel_values": normal(8, 3, 16, 16, dtype="bfloat16"), "labels": torch.arange(8, device=DEVICE)}
    return dict(zip(("input_ids", "labels"), (x.to(DEVICE) for x in torch.randint(64, (2, 2, 8))), strict=True))


def results(model: Any, batch: Any) -> list[Any]:
    """The logits and all gradients."""
    output = model(**batch)
    gradients = torch.autograd.grad(output.loss, [x for x in model.parameters() if x.requires_grad])
    return [output.logits.float(), torch.cat([x.flatten() for x in gradients]).float()]


def losses(model: Any, batches: list[Any]) -> Any:
    optimizer, found = torch.optim.SGD(model.parameters(), lr=0.015, foreach=True), []
    for step in range(STEPS):
        optimizer.zero_grad()
        found.append(model(**batches[step % len(batches)]).loss)
        found[-1].backward()
        optimizer.step()
    return torch.stack(found).detach().float()


@unittest.skipUnless(HAS_TRANSFORMERS, "transformers is not installed")
class Models(ModelCase):
    def setUp(self) -> None:
        super().setUp()
        torch.compiler.reset()
        self.enter(without_code_generation())

    def compare(self, ours: Any, theirs: Any, batch: Any) -> str:
        """Ours must be about as near to the model in f32 as eager PyTorch is. Returns the epilogues."""
        exact = results(copy.deepcopy(theirs).float(), batch)
        self.launches.clear()
        for found, eager, true in zip(results(ours, batch), results(theirs, batch), exact, strict=True):
            self.assertLess((found - true).norm().item(), 1.5 * (eager - true).norm().item())
        return "\n".join(filter(None, self.epilogues()))

    @cases(**{f"{kind}_{way}": (kind, way) for kind in MODELS for way in ("compiled", "swapped")})
    def test_outputs_gradients_and_training(self, case: tuple[str, str]) -> None:
        kind, way = case
        theirs, batches = model_of(kind), [batch_of(kind) for _ in range(2)]
        ours = WAYS[way](copy.deepcopy(theirs))
        epilogues = self.compare(ours, theirs, batches[0])
        if case != ("qwen3_moe", "compiled"):  # transformers masks the experts' product before their gate
            self.assertIn("gelu_erf(" if kind in ("bert", "vit") else "silu(gate) * up", epilogues)
        if HAS_GPU or case in TRAINED:
            expected = losses(theirs, batches)
            self.assertLess(expected[-2:].mean(), expected[:2].mean() / 2)
            torch.testing.assert_close(losses(ours, batches), expected, rtol=0.05, atol=0.01)

    def test_swapped_experts_get_their_gate_from_the_backend(self) -> None:
        theirs = model_of("qwen3_moe").model.layers[0].mlp
        ours, x = WAYS["compiled"](gemmjit.optimize(copy.deepcopy(theirs))), normal(2, 8, 32, dtype="bfloat16")
        with torch.no_grad():
            torch.testing.assert_close(ours(x), theirs(x), rtol=0, atol=0.01)
        self.assertIn("d = silu(gate) * up", self.epilogues())

    @cases(before=True, after=False)
    def test_adapters_that_come(self, is_before: bool) -> None:
        peft = importlib.import_module("peft")

        def adapted(model: Any) -> Any:
            torch.manual_seed(0)
            config = peft.LoraConfig(target_modules=["q_proj", "gate_proj", "down_proj"], init_lora_weights=False)
            return peft.get_peft_model(model, config)

        model, batch = model_of("llama"), batch_of("llama")
        theirs = adapted(copy.deepcopy(model))
        ours = gemmjit.optimize(adapted(model)) if is_before else adapted(gemmjit.optimize(model))
        self.assertNotIn("silu", self.compare(ours, theirs, batch))
        self.assertEqual(list(ours.state_dict()), list(theirs.state_dict()))
        merged = [one.merge_and_unload().requires_grad_() for one in (ours, theirs)]
        self.assertIn("silu(gate) * up", self.compare(gemmjit.optimize(merged[0]), merged[1], batch))
