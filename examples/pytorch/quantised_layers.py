"""Times quantised layers beside PyTorch's.

fp8 few, fp8 many   DeepSeek-V3's weights with 128x128 scales, and up to 128 tokens or more with 1x128 scales, beside
                    torch._scaled_mm on the same tensors. Beside it stand the microseconds of quantising the tokens
gptq, awq, ...      Llama 3 8B's weights at one token, beside torch._weight_int4pack_mm with groups of 128. The peer
                    has the same weights as gptq, awq and packed, and so only their differences count
"""

from functools import lru_cache, partial
from typing import Any

import torch
from contest import Contest, Row, main, normal, sets_for

import gemmjit
from gemmjit import Quantised, quantised

FP8_SHAPES = ((2112, 7168), (24576, 1536), (32768, 512), (7168, 16384), (4096, 7168), (7168, 2048))
FP8_TOKENS = (4, 16, 64, 128, 512, 4096)
INT4_SHAPES = ((6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336))
FORMATS = ("gptq", "awq", "packed", "mxfp4", "nvfp4")
GROUP = 128


def blocks(rows: int, k: int, width: int) -> Quantised:
    scale = torch.rand(-(-rows // width), k // GROUP, device="cuda") + 0.5
    return Quantised(normal(rows, k).to(torch.float8_e4m3fn), scale, (width, GROUP))


def fp8(m: int, n: int, k: int) -> Contest:
    sets = range(sets_for((m + n) * k))
    weights, plain = [blocks(m, k, GROUP) for _ in sets], normal(n, k)
    # The peer wants the tokens' scales side by side.
    x = [Quantised(one.values, one.scale.T.contiguous().T, one.block) for one in (blocks(n, k, 1) for _ in sets)]

    def peer(i: int) -> Any:
        weight = weights[i]
        return torch._scaled_mm(x[i].values, weight.values.T, x[i].scale, weight.scale.T, out_dtype=torch.bfloat16)

    parts = {"quantise": lambda _: quantised.quantise(plain)}
    return Contest(len(sets), lambda i: gemmjit.linear(x[i], weights[i]), peer, parts, is_long=m * n * k > 1e11)


def fp8_lines(m: int, n: int, k: int) -> list[str]:
    count, scale = n * k // GROUP, "max(top, 1e-4) / 448.0"
    pointwise = f"m={GROUP} n={count} k=1 type=bf16 op=NT d_type=e4m3"
    few = [f"{pointwise} epilogue='s = {scale}; d = v / s' inputs=v:matrix:bf16,top:column:bf16 outputs=s:matrix:f32"]
    many = [
        f"m={count} n=1 k=1 type=bf16 op=NN d_type=f32 epilogue='{scale}' inputs=top:matrix:bf16",
        f"{pointwise} epilogue='v / s' inputs=v:matrix:bf16,s:column:f32",
    ]
    line = f"m={m} n={n} k={k} type=e4m3 op=TN scale_a=128x128 scale_b=1x128 inc_scale_b={n} ld_scale_b=1"
    return [line, *(few if count <= 1024 else many)]


def words(codes: Any, order: Any = range(8)) -> Any:
    eights = codes.unflatten(-1, (-1, 8))
    return sum(eights[..., place].int() << 4 * j for j, place in enumerate(order))


@lru_cache(maxsize=1)
def four_bit_layer(m: int, k: int) -> tuple[dict[str, dict[str, Any]], list[Any]]:
    """Its tensors in each format, and the peer's."""
    random = partial(torch.randint, device="cuda", dtype=torch.uint8)
    codes, scales = random(16, (m, k)), (torch.rand(k // GROUP, m, device="cuda") + 0.5).bfloat16()
    packed, pairs = words(codes), codes[:, ::2] << 4 | codes[:, 1::2]
    eights = torch.full((k // GROUP, m), 8, device="cuda")
    tensors = {
        "gptq": {"qweight": packed.T, "qzeros": words(eights - 1), "scales": scales},
        "awq": {"qweight": words(codes.T, (0, 2, 4, 6, 1, 3, 5, 7)), "qzeros": words(eights), "scales": scales},
        "packed": {"weight_packed": packed, "weight_scale": scales.T},
        "mxfp4": {"weight_packed": pairs, "weight_scale": random(126, 128, (m, k // 32))},
        "nvfp4": {"weight": pairs, "weight_scale": random(48, 64, (m, k // 16)).view(torch.float8_e4m3fn)},
    }
    tensors["nvfp4"]["weight_scale_2"] = torch.ones((), device="cuda")
    return tensors, [torch._convert_weight_to_int4pack(pairs, 8), torch.stack([scales, scales * 0], -1)]


def four_bit(m: int, k: int, format: str) -> Contest:
    sets, x, (tensors, packed) = range(sets_for(m * k / 2)), normal(1, k), four_bit_layer(m, k)
    copy = partial(torch.clone, memory_format=torch.contiguous_format)
    ours = [quantised.from_checkpoint({name: copy(t) for name, t in tensors[format].items()}, format) for _ in sets]
    theirs = [[copy(t) for t in packed] for _ in sets]
    return Contest(
        len(sets),
        lambda i: gemmjit.linear(x, ours[i]),
        lambda i: torch._weight_int4pack_mm(x, theirs[i][0], GROUP, theirs[i][1]),
    )


def every_row() -> list[Row]:
    rows = [
        Row(f"fp8 {'few' if n <= 128 else 'many'}", f"m={m} n={n} k={k}", fp8_lines(m, n, k), partial(fp8, m, n, k))
        for m, k in FP8_SHAPES
        for n in FP8_TOKENS
    ]
    for m, k in INT4_SHAPES:
        for format in FORMATS:
            line = f"m={m} n=1 k={k} type=bf16 op=TN a_format={format}" + " scale_b=scalar" * (format == "nvfp4")
            rows.append(Row(format, f"m={m} n=1 k={k}", [line], partial(four_bit, m, k, format)))
    return rows


if __name__ == "__main__":
    main(__doc__, every_row())
