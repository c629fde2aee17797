"""The problems that the command reads from a config.json are those that the model of transformers then has."""

import contextlib
import importlib
import io
import json
import shlex
import tempfile
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

from inductor_support import without_code_generation
from test_simulated_torch import launch_in_simulator
from test_transformers import HAS_TRANSFORMERS
from torch_support import HAS_TORCH, launch_on_cpu

import gemmjit
from gemmjit._command import _ask

if HAS_TORCH:
    import torch

SIZES = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4}
DECODER = {"vocab_size": 136, "num_key_value_heads": 2, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": None}
EXPERTS = {"moe_intermediate_size": 40, "num_experts_per_tok": 2}
SHARED = EXPERTS | {"n_routed_experts": 16, "first_k_dense_replace": 1, "n_group": 2, "topk_group": 2}
DENSE = "llama mistral ministral3 qwen2 qwen3 gemma gemma2 gemma3_text phi3 olmo2 olmo3"
DECODERS: dict[str, dict[str, Any]] = {
    **{kind: {} for kind in DENSE.split()},
    "ministral": {"head_dim": 24},
    "smollm3": {"mlp_bias": True, "attention_bias": True},
    "mixtral": {},
    "olmoe": {"num_experts": 16},
    "qwen2_moe": EXPERTS | {"num_experts": 8, "shared_expert_intermediate_size": 72},
    "qwen3_moe": EXPERTS | {"num_experts": 16, "mlp_only_layers": [0], "head_dim": 24},
    "glm4_moe": SHARED | {"attention_bias": True},
    "deepseek_v3": SHARED | {"num_key_value_heads": 4, "q_lora_rank": 48, "kv_lora_rank": 56},
    "gpt_oss": {"num_local_experts": 8},
}
ENCODERS = {kind: {"attention_probs_dropout_prob": 0.0} for kind in ("bert", "roberta", "vit")}
NESTED = ("qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe", "gemma3")


def config_of(kind: str, **options: Any) -> Any:
    return importlib.import_module("transformers").AutoConfig.for_model(kind, dtype="bfloat16", **options)


def model_of(kind: str) -> Any:
    transformers = importlib.import_module("transformers")
    if kind in ENCODERS:
        return transformers.AutoModel.from_config(config_of(kind, **SIZES, **ENCODERS[kind]), add_pooling_layer=False)
    return transformers.AutoModelForCausalLM.from_config(config_of(kind, **SIZES | DECODER | DECODERS[kind]))


def listed(config: str, *options: str) -> set[str]:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        Path(folder, "config.json").write_text(config)
        return {row["problem"] for row in _ask("plan", "--json", "--target=h100", folder, *options)}


@unittest.skipUnless(HAS_TRANSFORMERS, "transformers is not installed")
class Configs(unittest.TestCase):
    """The mode is cache_only and the cache is empty, so the library names each problem in its refusal."""

    def setUp(self) -> None:
        self.called: set[str] = set()

        def launch(call: Any) -> Any:
            with self.assertRaises(gemmjit.Error) as refusal:
                launch_in_simulator(call)
            self.called.add(shlex.split(str(refusal.exception).partition("To add it: ")[2])[-1])
            return launch_on_cpu(call)

        for name, value in (("_eager.launch", launch), ("_serving.has_fast_kernels", lambda _: True)):
            patch = mock.patch(f"gemmjit.{name}", value)
            patch.start()
            self.addCleanup(patch.stop)

    def check(self, model: Any, *options: str) -> None:
        self.assertEqual(self.called, listed(model.config.to_json_string(), *options))
        self.called.clear()

    def test_each_architecture_in_both_passes(self) -> None:
        for kind in DECODERS | ENCODERS:
            with self.subTest(kind):
                self.called.clear()
                model = gemmjit.optimize(model_of(kind).to(torch.bfloat16))
                x = torch.randn(2, 3, 224, 224).bfloat16() if kind == "vit" else torch.randint(3, 100, (2, 5))
                options = "--layers=fused", f"--tokens={2 * 197 if kind == 'vit' else 10}"
                with torch.no_grad():
                    model(x)
                self.check(model, *options)
                model(x)[0].float().square().sum().backward()
                self.check(model, *options, "--training")

    def test_generation_for_a_batch(self) -> None:
        for kind in ("llama", "qwen3_moe"):
            model = gemmjit.optimize(model_of(kind).to(torch.bfloat16))
            for batch in (1, 3):
                model.generate(torch.randint(3, 100, (batch, 5)), max_new_tokens=2, do_sample=False)
            self.assertLessEqual(self.called, listed(model.config.to_json_string(), "--tokens=1,3,5,15"))
            self.called.clear()

    def test_a_compiled_pass(self) -> None:
        config = config_of("llama", **SIZES | DECODER | {"num_hidden_layers": 1, "use_cache": False})
        model = importlib.import_module("transformers").AutoModelForCausalLM.from_config(config)
        with without_code_generation(), torch.no_grad():
            torch.compile(model, backend="gemmjit")(torch.randint(3, 100, (2, 5)))
        self.assertIn("in0 + x", str(self.called))
        self.assertLessEqual(self.called, listed(config.to_json_string(), "--tokens=10"))

    def test_defaults(self) -> None:
        for kind in (*DECODERS, *ENCODERS, *NESTED):
            with self.subTest(kind):
                whole = config_of(kind)
                bare = {"model_type": whole.get_text_config().model_type, "dtype": "bfloat16"}
                self.assertEqual(*(listed(x, "--tokens=3") for x in (json.dumps(bare), whole.to_json_string(False))))
