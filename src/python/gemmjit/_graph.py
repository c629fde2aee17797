"""What the backend asks of an FX graph of ATen operators. No question about a size adds a guard."""

import operator
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

aten, prims = torch.ops.aten, torch.ops.prims
RESHAPES = (aten.view.default, aten.reshape.default, aten._unsafe_view.default)
CASTS = (prims.convert_element_type.default, aten.clone.default)
_PLAIN = (*RESHAPES, *CASTS, aten.permute.default, aten.alias.default, aten.expand.default)
_INHERITED = ("custom", "stack_trace", "nn_module_stack", "fwd_nn_module_stack")
_MOST_IN_A_KERNEL = 32


class Unfused(Exception):
    """With the reason why something stays as it is."""


def value(node: Any) -> Any:
    """The fake tensor that stands for a node's result, if that is a tensor."""
    found = node.meta.get("val") if isinstance(node, Node) else None
    return found if isinstance(found, torch.Tensor) else None


def equal(one: Any, other: Any) -> bool:
    return bool(statically_known_true(one == other))


def all_equal(ones: Sequence[Any], others: Sequence[Any]) -> bool:
    return len(ones) == len(others) and all(map(equal, ones, others))


def is_contiguous(x: Any) -> bool:
    step = 1
    for size, stride in zip(reversed(x.shape), reversed(x.stride()), strict=True):
        if not (equal(size, 1) or equal(stride, step)):
            return False
        step = step * size
    return True


def keeps_rows(node: Any) -> bool:
    """Whether it only divides or joins the dimensions before the last."""
    if node.target not in RESHAPES:
        return False
    before, after = value(node.args[0]).shape, value(node).shape
    return bool(before and after) and equal(before[-1], after[-1])


def are_alike(one: Any, other: Any) -> bool:
    x, y = value(one), value(other)
    if x is None or y is None:
        return one is other
    return x.dtype == y.dtype and all_equal((*x.shape, *x.stride()), (*y.shape, *y.stride()))


def readers(node: Any) -> Iterator[Any]:
    """Its users, and those of its views."""
    for user in node.users:
        if user.target is operator.getitem or user.target in RESHAPES or getattr(user.target, "is_view", False):
            yield from readers(user)
        else:
            yield user


def needs_memory(reader: Any) -> bool:
    """Whether what it reads is stored in any case. Else Inductor could work that out in the reader's own kernel."""
    if getattr(reader.target, "namespace", None) not in ("aten", "prims"):
        return True
    name = reader.target.overloadpacket.__name__
    return bool(name.endswith("mm") or "attention" in name or "convolution" in name)


def is_stored(node: Any) -> bool:
    """In any case: it is an argument, comes of a GEMM or the like, or is read by one."""
    return needs_memory(node) or any(map(needs_memory, readers(node)))


def in_same_kernel(nodes: Iterable[Any], left_out: Container[Any]) -> set[Any]:
    """The nearest nodes after these that Inductor could join with them, since no GEMM or the like lies between."""
    found: set[Any] = set()
    waiting = list(nodes)
    for node in waiting:
        for user in node.users if len(found) < _MOST_IN_A_KERNEL else ():
            if not (user in found or user in left_out or value(user) is None or needs_memory(user)):
                found.add(user)
                waiting.append(user)
    return found


class Graph:
    """Keeps the order of the nodes while they change."""

    def __init__(self, graph: Any) -> None:
        self._graph = graph
        self._fake_mode: Any = next((x.fake_mode for x in map(value, graph.nodes) if hasattr(x, "fake_mode")), None)
        self.place: dict[Any, int] = {}
        self._writes: dict[Any, int] = {}  # to any tensor, before each node
        writes = 0
        for place, node in enumerate(graph.nodes):
            schema = getattr(node.target, "_schema", None)
            writes += bool(getattr(schema, "is_mutable", False) or "mutation" in str(node.target))
            self.place[node], self._writes[node] = place, writes

    def can_join(self, one: Any, other: Any) -> bool:
        """Whether one's work may be done at the other's place. A node's stream is among its annotations."""
        return self._writes[one] == self._writes[other] and one.meta.get("custom") == other.meta.get("custom")

    def are_same(self, one: Any, other: Any) -> bool:
        """Each layer makes its own views and casts of an input that they share."""
        if one is other:
            return True
        if value(one) is None or not are_alike(one, other) or one.target != other.target or one.target not in _PLAIN:
            return False
        same_options = (one.args[1:], one.kwargs) == (other.args[1:], other.kwargs)
        return same_options and self.can_join(one, other) and self.are_same(one.args[0], other.args[0])

    def add(self, before: Any, target: Any, *arguments: Any, **options: Any) -> Any:
        """The options are no nodes."""
        with self._fake_mode:
            result = target(*torch.fx.node.map_arg(arguments, lambda x: x.meta["val"]), **options)
        with self._graph.inserting_before(before):
            node = self._graph.call_function(target, arguments, options)
        node.meta = {key: before.meta[key] for key in _INHERITED if key in before.meta} | {"val": result}
        self.place[node], self._writes[node] = self.place[before], self._writes[before]
        return node

    def size(self, before: Any, node: Any, axis: int) -> Any:
        """As an argument for `add`."""
        size = value(node).shape[axis]
        return size if isinstance(size, int) else self.add(before, aten.sym_size.int, node, axis)

    def erase_unused(self, nodes: Iterable[Any]) -> None:
        """And the views and pointwise operations that only they used."""
        waiting = list(nodes)
        while waiting:
            node = waiting.pop()
            if node.users or node not in self.place:
                continue
            waiting += [x for x in node.all_input_nodes if _is_plain(x)]
            self._graph.erase_node(node)
            del self.place[node]


def _is_plain(node: Any) -> bool:
    tags = getattr(node.target, "tags", ())
    return node.target in _PLAIN or (torch.Tag.pointwise in tags and not node.is_impure())
