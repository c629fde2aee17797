"""Times whole models beside their peers, in bf16 with random weights and real layer sizes. It needs transformers.

To keep the compiles short, a model with a vocabulary has only a few of its layers, and the vocabulary is cut in
proportion. ViT has all, since its embedding of patches cannot be cut.
"""

import argparse
import copy
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import llama_decode
import torch
import transformers
from timing import median_ms

import gemmjit
from gemmjit import quantised

DEVICE = "cuda"
ROUNDS, STEPS = 5, 8
GROUP = 128

Step = Callable[[], Any]  # returns a tensor to compare

ENCODER = {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12, "num_hidden_layers": 12}
DECODER = {"num_attention_heads": 32, "head_dim": 128, "max_position_embeddings": 8192, "use_cache": False}
LLAMA = {"hidden_size": 4096, "intermediate_size": 14336, "num_key_value_heads": 8, "num_hidden_layers": 32}
QWEN = {"hidden_size": 2048, "moe_intermediate_size": 768, "num_key_value_heads": 4, "num_hidden_layers": 48}
QWEN |= {"num_experts": 128, "num_experts_per_tok": 8, "norm_topk_prob": True}
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "llama": ("CausalLM", DECODER | LLAMA | {"vocab_size": 128256}),
    "qwen3_moe": ("CausalLM", DECODER | QWEN | {"vocab_size": 151936}),
    "bert": ("MaskedLM", ENCODER | {"vocab_size": 30522}),
    "vit": ("ImageClassification", ENCODER | {"num_labels": 1000, "problem_type": "single_label_classification"}),
}


# Under torch.compile, transformers makes up a mask where it was given none. Its strides keep PyTorch from fusing the
# attention, which is then several times slower than in eager mode. An attention by another name gets no such mask.
transformers.AttentionInterface.register("unmasked", transformers.AttentionInterface()["sdpa"])


def cut(vocabulary: int, layers: int, all_layers: int) -> int:
    return vocabulary if layers >= all_layers else -(-vocabulary * layers // all_layers // 64) * 64


def model_of(kind: str, layers: int) -> Any:
    task, sizes = MODELS[kind]
    changes = {"num_hidden_layers": min(layers, sizes["num_hidden_layers"])}
    if "vocab_size" in sizes:
        changes["vocab_size"] = cut(sizes["vocab_size"], layers, sizes["num_hidden_layers"])
    config = transformers.AutoConfig.for_model(kind, **sizes | changes)
    options = {"experts_implementation": "grouped_mm"} if "num_experts" in sizes else {}
    options |= {"attn_implementation": "unmasked"} if kind == "vit" else {}
    with torch.device(DEVICE):
        return getattr(transformers, f"AutoModelFor{task}").from_config(config, dtype=torch.bfloat16, **options)


def compiled(model: Any) -> tuple[Any, Any]:
    return torch.compile(copy.deepcopy(model), backend="gemmjit"), torch.compile(model)


def swapped(model: Any) -> tuple[Any, Any]:
    return gemmjit.optimize(copy.deepcopy(model)), model


def prefill(kind: str, tokens: int, sides: Callable[[Any], Any], layers: int) -> list[Step]:
    model = model_of(kind, layers).eval().requires_grad_(False)
    ids = torch.randint(model.config.vocab_size, (1, tokens), device=DEVICE)
    return [partial(lambda side: side(ids, logits_to_keep=1).logits, side) for side in sides(model)]


def training(kind: str, batch: int, tokens: int, layers: int) -> list[Step]:
    """The forward pass, the backward pass and AdamW. It returns the gradient of the first layer's last weight."""
    model = model_of(kind, layers).train()
    if kind == "vit":
        size = model.config.image_size
        x = torch.randn(batch, 3, size, size, device=DEVICE, dtype=torch.bfloat16)
        labels = torch.randint(model.config.num_labels, (batch,), device=DEVICE)
    else:
        x = labels = torch.randint(model.config.vocab_size, (batch, tokens), device=DEVICE)
    options = {"attention_mask": torch.ones_like(x)} if kind == "bert" else {}  # as its tokenizer gives one

    def step_of(side: Any) -> Step:
        optimizer = torch.optim.AdamW(side.parameters(), lr=1e-5, fused=True)
        *_, watched = (weight for name, weight in side.named_parameters() if ".0." in name and weight.dim() == 2)

        def step() -> Any:
            optimizer.zero_grad()
            side(x, labels=labels, **options).loss.backward()
            optimizer.step()
            return watched.grad

        return step

    return [step_of(side) for side in compiled(model)]


def in_four_bits(layer: Any) -> Any:
    """Also rounds the layer's own weight, so that the two give the same result."""
    groups = layer.weight.unflatten(-1, (-1, GROUP))
    scale = groups.abs().amax(-1, keepdim=True) / 7
    codes = (groups / scale).round().clamp(-8, 7)
    groups.copy_(codes * scale)
    eights = (codes.long() + 8).view(layer.out_features, -1, 8)
    words = (eights << torch.arange(0, 32, 4, device=DEVICE)).sum(-1).int()
    return quantised.Linear({"weight_packed": words, "weight_scale": scale[..., 0]}, "packed", group_size=GROUP)


def in_a_graph(step: Step) -> Step:
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step()

    def replay(_: Step) -> Any:
        graph.replay()
        return result

    return partial(replay, step)  # which holds the tensors that the graph reads


def decoding(layers: int) -> list[Step]:
    """Both sides are compiled, and then captured. The head stays in bf16, as checkpoints have it."""
    vocabulary = cut(llama_decode.VOCABULARY, layers, 32)
    torch.set_default_dtype(torch.bfloat16)
    try:
        with torch.device(DEVICE):
            theirs = llama_decode.Llama(min(layers, 32), 1)
            theirs.head[1] = torch.nn.Linear(llama_decode.WIDTH, vocabulary, bias=False)
    finally:
        torch.set_default_dtype(torch.float32)
    ours = copy.deepcopy(theirs.requires_grad_(False))
    for name, layer in theirs.layers.named_modules():
        if isinstance(layer, torch.nn.Linear):
            ours.layers.set_submodule(name, in_four_bits(layer))
    token = torch.randint(vocabulary, (1,), device=DEVICE)
    return [
        in_a_graph(partial(side, token)) for side in (torch.compile(ours, backend="gemmjit"), torch.compile(theirs))
    ]


class Row(NamedTuple):
    what: str
    peer: str
    layers: int
    prepare: Callable[[int], list[Step]]  # gemmjit's step and the peer's


ROWS = {
    "llama-prefill": Row("Llama 8B, 2048 tokens", "torch.compile", 4, partial(prefill, "llama", 2048, compiled)),
    "llama-training": Row("Llama 8B, 4 x 2048 tokens", "torch.compile", 2, partial(training, "llama", 4, 2048)),
    "bert-training": Row("BERT-base, 64 x 512 tokens", "torch.compile", 2, partial(training, "bert", 64, 512)),
    "vit-training": Row("ViT-B/16, 256 images", "torch.compile", 12, partial(training, "vit", 256, 0)),
    "qwen-prefill": Row("Qwen3-30B-A3B, 4096 tokens", "grouped_mm", 4, partial(prefill, "qwen3_moe", 4096, swapped)),
    "llama-4-bit": Row("Llama 8B, 1 token in a graph", "bf16", 4, decoding),
}


def milliseconds(step: Step) -> float:
    """Of one step among several, between which the GPU need not go idle."""

    def several() -> None:
        for _ in range(STEPS):
            step()

    return median_ms(several, 1) / STEPS


def measure(steps: list[Step]) -> tuple[float, float, float]:
    """The milliseconds of each side, which take turns, and the relative difference of their first results."""
    firsts = []
    for step in steps:
        torch.manual_seed(0)  # for dropout
        firsts.append(step().float().clone())
        milliseconds(step)
    rounds = [[milliseconds(step) for step in steps] for _ in range(ROUNDS)]
    ours, peer = map(statistics.median, zip(*rounds, strict=True))
    return ours, peer, ((firsts[0] - firsts[1]).norm() / firsts[1].norm()).item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; by default all")
    parser.add_argument("--layers", type=int, help="up to so many of each model's layers")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]}")
    print(f"PyTorch {torch.__version__}, transformers {transformers.__version__}")
    print(
        f"{'':<46}{'peer':<14}{'layers':>6}{'gemmjit ms':>11}{'peer ms':>9}{'peer/ours':>10}{'difference':>11}{'s':>5}"
    )
    failures = 0
    for name in options.rows or ROWS:
        row, start = ROWS[name], time.monotonic()
        layers = options.layers or row.layers
        print(f"{name:<16}{row.what:<30}{row.peer:<14}{layers:>6}", end="", flush=True)
        torch.manual_seed(0)
        try:
            ours, peer, difference = measure(row.prepare(layers))
            print(f"{ours:11.3f}{peer:9.3f}{peer / ours:10.2f}{difference:11.1e}{time.monotonic() - start:5.0f}")
        except Exception as error:
            print(f" failed: {type(error).__name__} {str(error)[:2000]}")
            failures += 1
        torch.compiler.reset()
        torch.cuda.empty_cache()
    print(gemmjit.counters())
    raise SystemExit(failures > 0)


if __name__ == "__main__":
    main()
