"""Which of a model's GEMMs the backend and `optimize` take from PyTorch, and how they say so."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch

FLOATS = (torch.bfloat16, torch.float16, torch.float32)


@cache
def has_fast_kernels(device: Any) -> bool:
    return device.type == "cuda" and (bool(torch.version.hip) or torch.cuda.get_device_capability(device) >= (8, 0))


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def refusal(device: Any, dtype: Any) -> str | None:
    """Why a product of such operands stays PyTorch's."""
    if not has_fast_kernels(device):
        return f"gemmjit has no fast kernels for {device}"
    if dtype not in FLOATS:
        return f"gemmjit is no faster in {dtype}"
    if dtype == torch.float32 and torch.backends.cuda.matmul.fp32_precision == "tf32":
        return "TF32 is allowed, and gemmjit's has not been timed in whole models"
    return None


def is_explaining() -> bool:
    return os.environ.get("GEMMJIT_EXPLAIN", "0") not in ("", "0")


def explain(title: str, notes: Sequence[tuple[str, str]]) -> None:
    """Each note is a place and what happened there. Those that differ only in their places are printed once."""
    if not (notes and is_explaining()):
        return
    places = {text: place for place, text in reversed(notes)}
    lines = [f"gemmjit: {title}"]
    for text, count in Counter(text for _, text in notes).items():
        lines.append(f"  {places[text]}{f' and {count - 1} more' if count > 1 else ''}: {text}")
    print(*lines, sep="\n", file=sys.stderr)
