"""The pointwise operations after a GEMM, and which of them its kernel should do."""

import heapq
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from ._call import Call, Output
from ._derivative import MOST_OPERANDS
from ._graph import (
    RESHAPES,
    Graph,
    Unfused,
    all_equal,
    aten,
    equal,
    in_same_kernel,
    is_contiguous,
    is_stored,
    keeps_rows,
    needs_memory,
    readers,
    value,
)
from ._operations import constant_of, number, term_of
from ._products import Product, paired
from ._serving import FLOATS
from ._terms import Term, Terms, epilogue_of, reached

_MOST_CANDIDATES = 160
_DEEPEST = 32  # of the operations that lead to an input
_WIDEST_SUM = 1 << 20  # well within the scratch memory of a reduction


class Input(NamedTuple):
    node: Any
    span: str  # what it has a value for: "nothing", "rows", "columns" or "both"


class Candidate(NamedTuple):
    term: Term
    needs: frozenset[Any]  # the candidates that it is worked out from, and itself
    root: Any  # the candidate that it is a view of, or itself
    sizes: Sequence[Any] | None  # its shape as the graph spells it, unless that is the call's


def _inputs_of(terms: Iterable[Term]) -> list[Input]:
    return [term.source for term in reached(terms) if isinstance(term.source, Input)]


def _costs_no_more(term: Term, itemsize: int) -> bool:
    """Than an input of its own. Inductor would have to store a wider value, such as the f32 behind a cast."""
    sources = [source.node for source in _inputs_of([term])]
    return len(sources) <= 1 and all(value(x).itemsize <= itemsize or is_stored(x) for x in sources)


class Region:
    """The call stands where the last of its GEMMs stood. Nothing else moves, so no order that matters can change."""

    def __init__(self, graph: Graph, products: Sequence[Product], halves: tuple[list[Any], Any, Any] | None = None):
        self.graph, self.products, self.anchor = graph, products, products[-1].node
        self.terms, self.dtype = Terms(), value(products[0].result).dtype
        self.candidates: dict[Any, Candidate] = {}
        self.refusals: dict[Any, str] = {}
        self._inputs: dict[tuple[Any, str], Term] = {}
        self.call, self.shape = products[0].call, tuple(value(products[0].result).shape)
        self.way: list[Any] = []
        if halves:
            self._start_from_halves(*halves)
        else:
            self._start_from_products()
        self.sources = frozenset(self.candidates)
        if self.call.linear or self.call.aux.ends is None:
            self._grow()
        self.members = self._choose()

    def _start_from_halves(self, way: list[Any], gate: Any, up: Any) -> None:
        self.call, self.way = replace(self.call, gate="halves"), way
        self.shape = (*self.shape[:-1], self.shape[-1] // 2)
        views = [node for node in way if node.target in RESHAPES]
        sizes = [*views[-1].args[1][:-1], self.shape[-1]] if views else None
        for name, node in (("gate", gate), ("up", up)):
            if not self.graph.can_join(node, self.anchor):
                raise Unfused("a tensor is written in between")
            self.candidates[node] = Candidate(self.terms.apply(name), frozenset([node]), node, sizes)

    def _start_from_products(self) -> None:
        is_pair, apply = len(self.products) == 2, self.terms.apply
        if is_pair:
            self.call = paired(*(product.call for product in self.products))
        for name, product in zip(("gate", "up") if is_pair else ("x",), self.products, strict=True):
            term, factors = apply(name), {key: number(self.terms, x) for key, x in product.factors.items()}
            term = apply("*", factors["alpha"], term) if "alpha" in factors else term
            if (addend := product.addend or (product.call.bias if is_pair else None)) is not None:
                added = self._input(addend, self.shape)
                term = apply("+", term, apply("*", factors["beta"], added) if "beta" in factors else added)
            self.candidates[product.result] = Candidate(term, frozenset([product.result]), product.result, None)

    def _grow(self) -> None:
        """In the graph's order, so that a node's arguments are settled before it."""
        place = self.graph.place
        waiting = sorted((place[user], user.name, user) for node in self.candidates for user in node.users)
        while waiting and len(self.candidates) < _MOST_CANDIDATES:
            *_, node = heapq.heappop(waiting)
            if node in self.candidates or node in self.refusals:
                continue
            try:
                self.candidates[node] = self._candidate(node)
            except Unfused as reason:
                self.refusals[node] = str(reason)
                continue
            for user in node.users:
                heapq.heappush(waiting, (place[user], user.name, user))

    def _candidate(self, node: Any) -> Candidate:
        known = [x for x in node.all_input_nodes if x in self.candidates]
        first, result = self.candidates[known[0]], value(node)
        needs = frozenset([node]).union(*(self.candidates[x].needs for x in known))
        if not self.graph.can_join(node, self.anchor):
            raise Unfused("a tensor is written in between, or the stream differs")
        if keeps_rows(node):
            return Candidate(first.term, needs, first.root, node.args[1])
        if node.target in RESHAPES:
            raise Unfused("it divides or joins rows")

        def term_for(x: Any) -> Term:
            if x not in self.candidates:
                return self._input(x, result.shape)
            if not all_equal(value(x).shape, result.shape):
                raise Unfused("it broadcasts the product")
            return self.candidates[x].term

        term = term_of(node, self.terms, self.dtype, term_for)
        if not is_contiguous(result):
            raise Unfused("its result is not contiguous")
        if self.call.aux.ends is not None and term.label == "?":
            raise Unfused("it may set rows that lie past the last group")
        return Candidate(term, needs, node, first.sizes)

    def _span(self, x: Any, frame: Sequence[Any]) -> str:
        shape = (1,) * (len(frame) - x.dim()) + tuple(x.shape)
        if all_equal(shape, frame):
            return "both"
        if all(equal(size, 1) for size in shape[:-1]):
            return "nothing" if equal(shape[-1], 1) else "columns"
        if equal(shape[-1], 1) and all_equal(shape[:-1], frame[:-1]):
            return "rows"
        raise Unfused("its input is broadcast over a part of the rows")

    def _input(self, node: Any, frame: Sequence[Any], depth: int = 0) -> Term:
        """A value that does not depend on the product, and is broadcast to `frame`."""
        if (constant := constant_of(node)) is not None and value(node).dtype in FLOATS:
            return self.terms.number(constant)
        if self.call.aux.ends is not None:
            raise Unfused("the backend gives groups no inputs")
        key = node, self._span(value(node), frame)
        if key not in self._inputs:
            self._inputs[key] = self._new_input(*key, frame, depth)
        return self._inputs[key]

    def _new_input(self, node: Any, span: str, frame: Sequence[Any], depth: int) -> Term:
        """One that is worked out later must be worked out in the epilogue. So is one that else need not be stored."""
        graph, can_work_out = self.graph, depth < _DEEPEST
        while node.target in (*RESHAPES, aten.unsqueeze.default) and graph.can_join(node, self.anchor):
            can_work_out = can_work_out and span == "both" and keeps_rows(node)
            node = node.args[0]
            frame = value(node).shape
        x, is_later = value(node), graph.place[node] >= graph.place[self.anchor]
        if node in self.candidates or node in self.refusals:
            raise Unfused("its other operand depends on the product")
        is_worth_it = is_later or (span == "both" and not any(map(needs_memory, readers(node))))
        if can_work_out and is_worth_it and graph.can_join(node, self.anchor):
            with suppress(Unfused):
                term = term_of(node, self.terms, self.dtype, lambda y: self._input(y, frame, depth + 1))
                if is_later or _costs_no_more(term, x.itemsize):
                    return term
        if is_later:
            raise Unfused("its other operand is made after the GEMM")
        if x.dtype not in FLOATS or x.device != value(self.products[0].result).device:
            raise Unfused(f"its input is {x.dtype} on {x.device}")
        if span == "both" and not (x.dim() and equal(x.stride(-1), 1)):
            raise Unfused("the rows of its input are not contiguous")
        self.size_sources(span)
        return self.terms.input(Input(node, span))

    def size_sources(self, span: str) -> list[Any]:
        """The shape that the call takes an input in. A size that varies is given as an operand and its dimension."""
        rows, columns = list(self.shape[:-1]), list(self.shape[-1:])
        shape = {"nothing": [], "columns": columns, "rows": [*rows, 1], "both": rows + columns}[span]
        known = [((x, i), size) for x in (self.call.a, self.call.b) for i, size in enumerate(value(x).shape)]
        sources = [x if isinstance(x, int) else next((at for at, y in known if equal(x, y)), None) for x in shape]
        if None in sources:
            raise Unfused("a size of its input is not one of the GEMM's")
        return sources

    def _with_views(self, members: frozenset[Any]) -> frozenset[Any]:
        return frozenset(node for node, candidate in self.candidates.items() if candidate.root in members)

    def exits(self, members: frozenset[Any]) -> list[Any]:
        """Those that other nodes use."""
        return [node for node in self.candidates if node in members and not members.issuperset(node.users)]

    def stored(self, members: frozenset[Any]) -> list[Any]:
        """The result, and then the outputs."""
        roots = sorted({self.candidates[node].root for node in self.exits(members)}, key=self.graph.place.__getitem__)
        return roots[-1:] + roots[:-1]

    def _traffic(self, members: frozenset[Any]) -> float:
        """The bytes for each element that pass through memory, beyond those that must."""
        place, total = self.graph.place, 0
        if any(place[user] <= place[self.anchor] for x in members for user in x.users if user not in members):
            return math.inf
        for root in self.stored(members):
            if value(root).dtype == torch.bool or (self.way and root in self.sources):  # a half has other strides
                return math.inf
            needs = [needs_memory(reader) for reader in readers(root) if reader not in members]
            total += value(root).itemsize * ((not any(needs)) + (not all(needs)))
        return total

    def _read_twice(self, members: frozenset[Any]) -> int:
        """The bytes for each element of the inputs that the next kernel reads too, as after attention's softmax."""
        after = in_same_kernel(self.exits(members), members)
        inputs = _inputs_of(self.candidates[node].term for node in self.stored(members))
        shared = [x for x, span in inputs if span == "both" and not after.isdisjoint(in_same_kernel([x], members))]
        return sum(value(x).itemsize for x in shared)

    def _choose(self) -> frozenset[Any]:
        members = self._with_views(self.sources)
        least, steps = self._traffic(members), [members]
        for node, candidate in self.candidates.items():
            if node in members:
                continue
            more = self._with_views(members | candidate.needs)
            if (traffic := self._traffic(more)) > least or traffic == math.inf:
                self.refusals[node] = "more would be stored than saved"
                continue
            try:
                self.call_for(more).reductions()
            except ValueError:
                self.refusals[node] = "the epilogue would be too large"
                continue
            members, least = more, traffic
            steps.append(members)
        # Only now, since an input is read twice until the last of its readers has joined.
        members = min(reversed(steps), key=lambda step: self._traffic(step) + self._read_twice(step))
        self.refusals |= dict.fromkeys(steps[-1] - members, "the next kernel would read its input again")
        if least == math.inf or (self.call.gate and not any(self.candidates[x].needs >= self.sources for x in members)):
            raise Unfused("nothing joins the two products")
        return members

    def sums(self) -> list[tuple[Any, Any]]:
        """Those over all rows of what is stored, such as a bias's gradient, each with what it adds up."""
        width, found = self.shape[-1], []
        if self.call.aux.ends is not None or len(self.shape) != 2 or not isinstance(width, int) or width > _WIDEST_SUM:
            return []
        for node in self.exits(self.members):
            rank = value(node).dim()
            for user in node.users:
                if user.target is not aten.sum.dim_IntList or not user.args[1] or value(user).dtype not in FLOATS:
                    continue
                is_of_rows = sorted(i % rank for i in user.args[1]) == list(range(rank - 1))
                is_wide = value(user).dtype in (value(node).dtype, torch.float32)
                if is_of_rows and is_wide and self.graph.can_join(user, self.anchor):
                    found.append((user, node))
        call = self.call_for(self.members)
        return found[: MOST_OPERANDS - len(call.inputs) - len(call.outputs)]

    def call_for(self, members: frozenset[Any], sums: Sequence[tuple[Any, Any]] = ()) -> Call:
        """Its inputs are `Input`s."""
        stored = {f"out{i}" if i else "d": node for i, node in enumerate(self.stored(members))}
        results = {name: self.candidates[node].term for name, node in stored.items()}
        outputs = {name: Output(dtype=value(node).dtype) for name, node in stored.items()}
        for i, (node, summed) in enumerate(sums):
            results[f"sum{i}"] = self.terms.apply("sum", self.candidates[summed].term)
            outputs[f"sum{i}"] = Output(self.shape[-1:], value(node).dtype)
        epilogue, inputs = epilogue_of(results)
        dtype = outputs.pop("d").dtype
        call = replace(self.call, inputs=inputs, outputs=outputs, out_dtype=None if dtype == self.dtype else dtype)
        return call if epilogue == "d = x" else replace(call, epilogue=epilogue)
