"""Rewrites a graph, so that each GEMM and the pointwise operations after it are one call."""

import operator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch

from ._compiled import arguments_of
from ._graph import Graph, Unfused, aten, needs_memory, readers, value
from ._patches import embeds_patches, rewrite_patches
from ._products import Product, can_pair, halves_of, is_gemm, product_of
from ._region import Input, Region

_FARTHEST_PARTNER = 4  # in GEMMs


def _place_of(node: Any) -> str:
    modules = list((node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack") or {}).values())
    return str(modules[-1][0].removeprefix("L['self'].") if modules else node.name)


def _region_of(graph: Graph, product: Product, later: list[Any]) -> Region:
    for node in later:
        with suppress(Unfused):
            if can_pair(graph, product, up := product_of(node)):
                return Region(graph, [product, up])
    if halves := halves_of(product):
        with suppress(Unfused):
            return Region(graph, [product], halves)
    return Region(graph, [product])


def _stops(region: Region, summed: list[Any]) -> list[str]:
    """Why what comes next is left to Inductor."""
    reasons: dict[str, None] = {}
    for node in region.exits(region.members):
        for user in node.users:
            is_view = user not in readers(node)
            if user not in (*region.members, *summed) and not all(
                map(needs_memory, readers(user) if is_view else [user])
            ):
                reasons[f"\n      not {user.target}: {region.refusals.get(user, 'it is not pointwise')}"] = None
    return list(reasons)


def _rewrite(graph: Graph, region: Region) -> str:
    """Returns what it has done."""
    sums, anchor = region.sums(), region.anchor
    call = region.call_for(region.members, sums)
    note = (call.epilogue or "no epilogue") + "".join(_stops(region, [node for node, _ in sums]))

    def shaped(source: Input) -> Any:
        sizes = [
            size if isinstance(size, int) else graph.size(anchor, *size) for size in region.size_sources(source.span)
        ]
        return graph.add(anchor, aten.reshape.default, source.node, sizes)

    def turned(weight: Any) -> Any:
        if weight is None or not region.products[0].is_turned:
            return weight
        rank = value(weight).dim()
        return graph.add(anchor, aten.permute.default, weight, [*range(rank - 2), rank - 1, rank - 2])

    call = replace(
        call, b=turned(call.b), up=turned(call.up), inputs={name: shaped(x) for name, x in call.inputs.items()}
    )
    stored, exits = region.stored(region.members), region.exits(region.members)
    launch = graph.add(anchor, torch.ops.gemmjit.compiled.default, *arguments_of(call))
    results = {
        node: graph.add(anchor, operator.getitem, launch, i) for i, node in enumerate(stored + [x for x, _ in sums])
    }
    for node, _ in sums:
        node.replace_all_uses_with(graph.add(node, aten.reshape.default, results[node], list(value(node).shape)))
    for node in exits:
        _, _, root, sizes = region.candidates[node]
        if sizes is None:
            result = results[root]
        else:  # where its sizes are known
            result = graph.add(
                max(node, anchor, key=graph.place.__getitem__), aten.reshape.default, results[root], sizes
            )
        node.replace_all_uses_with(result, delete_user_cb=lambda user: user not in region.members)
    old = [*(product.node for product in region.products), *region.way, *region.members, *(node for node, _ in sums)]
    graph.erase_unused(sorted(old, key=graph.place.__getitem__))
    return note


def _why_left(node: Any, error: Exception) -> str:
    reason = error if isinstance(error, Unfused) else f"it is not understood: {error!r}"
    return f"{node.target} is left, since {reason}"


def _rewrite_convolutions(fx_graph: Any) -> list[tuple[str, str]]:
    graph, notes = Graph(fx_graph), []
    for node in list(fx_graph.nodes):
        try:
            if embeds_patches(node):
                rewrite_patches(graph, node)
        except Exception as error:
            notes.append((_place_of(node), _why_left(node, error)))
    return notes


def fuse(fx_graph: Any) -> list[tuple[str, str]]:
    """Returns notes for `explain`."""
    notes = _rewrite_convolutions(fx_graph)
    graph = Graph(fx_graph)
    gemms = [node for node in fx_graph.nodes if is_gemm(node) and node.users]
    for i, node in enumerate(gemms):
        if node not in graph.place:  # the second of a pair
            continue
        place = _place_of(node)
        try:
            product = product_of(node)
            later = [x for x in gemms[i + 1 :][:_FARTHEST_PARTNER] if x in graph.place]
            region = _region_of(graph, product, later)
        except Exception as error:  # PyTorch's graphs change from release to release, and this one has not been touched
            notes.append((place, _why_left(node, error)))
        else:
            notes.append(
                (place, f"{product}{' twice' if len(region.products) == 2 else ''}: {_rewrite(graph, region)}")
            )
    fx_graph.lint()
    return notes
