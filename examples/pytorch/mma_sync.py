"""Times the plans of older NVIDIA cards on a newer one, beside a Triton GEMM that is held to mma.sync and cp.async.

The problems are examples/suites/mma-sync.txt. Triton takes the best of six tiles that fit an A100's shared memory.
gemmjit's times are those of `gemmjit bench`, since only the command can imitate a card.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

import torch
import triton
import triton.language as tl
from contest import normal, sets_for, time_steps

SUITE = Path(__file__).parents[1] / "suites" / "mma-sync.txt"
# Tokens, features and depth of a tile, then stages and warps.
TILES = (
    (128, 256, 64, 3, 8),
    (256, 128, 64, 3, 8),
    (128, 128, 64, 3, 4),
    (128, 128, 32, 4, 4),
    (64, 256, 32, 4, 4),
    (64, 128, 64, 4, 4),
)


@triton.jit
def linear(
    x: tl.tensor,
    w: tl.tensor,
    d: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    TN: tl.constexpr,
    TM: tl.constexpr,
    TK: tl.constexpr,
) -> None:
    """d = x @ w.T, where m and k are whole tiles. Eight tiles of tokens are walked together."""
    in_band = 8 * (m // TM)
    first, turn = tl.program_id(0) // in_band * 8, tl.program_id(0) % in_band
    height = tl.minimum(tl.cdiv(n, TN) - first, 8)
    tokens = (first + turn % height) * TN + tl.arange(0, TN)
    features = turn // height * TM + tl.arange(0, TM)
    from_x = x + (tokens % n)[:, None] * k + tl.arange(0, TK)[None, :]
    from_w = w + features[None, :] * k + tl.arange(0, TK)[:, None]
    sums = tl.zeros((TN, TM), tl.float32)
    for _ in range(k // TK):
        sums = tl.dot(tl.load(from_x), tl.load(from_w), sums)
        from_x += TK
        from_w += TK
    tl.store(d + tokens[:, None] * m + features[None, :], sums.to(tl.bfloat16), tokens[:, None] < n)


def time_triton(m: int, n: int, k: int) -> float:
    sets = [(normal(n, k), normal(m, k), normal(n, m)) for _ in range(sets_for(2 * (m + n) * k))]

    def step(tile: tuple[int, ...], i: int) -> Any:
        grid = (triton.cdiv(n, tile[0]) * (m // tile[1]),)
        return linear[grid](*sets[i], m, n, k, *tile[:3], num_stages=tile[3], num_warps=tile[4])

    x, w, d = sets[0]
    for tile in TILES:
        d.zero_()
        if "wgmma" in step(tile, 0).asm["ptx"]:
            raise SystemExit("this Triton does not heed DISABLE_MMA_V3")
        torch.testing.assert_close(d, x @ w.T, rtol=0.02, atol=0.02 * math.sqrt(k))
    return min(time_steps({str(tile): partial(step, tile) for tile in TILES}, len(sets), len(sets)).values())


def bench(target: str) -> Any:
    options = ["--json", "--no-peer", "--data", "normal", "--target", target]
    return json.loads(subprocess.check_output(["gemmjit", "bench", *options, str(SUITE)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="*", default=["a100/h100", "rtx4090/h100"], metavar="CARD/GPU")
    ours = {target: bench(target) for target in parser.parse_args().targets}
    os.environ["DISABLE_MMA_V3"] = "1"
    with torch.cuda.stream(torch.cuda.Stream()):
        peer = [time_triton(row["m"], row["n"], row["k"]) for row in next(iter(ours.values()))]
    for target, rows in ours.items():
        print(f"{target:<42}{'gemmjit us':>11}{'Triton us':>11}{'peer/ours':>10}")
        ratios = [theirs / row["us"] for row, theirs in zip(rows, peer, strict=True)]
        for row, theirs, ratio in zip(rows, peer, ratios, strict=True):
            print(f"{row['problem']:<42}{row['us']:11.1f}{theirs:11.1f}{ratio:10.2f}  {row['plan']}")
        print(f"geometric mean {statistics.geometric_mean(ratios):.3f}, worst {min(ratios):.3f}")


if __name__ == "__main__":
    main()
