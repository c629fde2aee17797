"""Rewrites each convolution that embeds an image's patches as the GEMM that it is, and its gradients likewise."""

import math
import operator
from typing import Any

import torch

from . import _serving
from ._graph import Graph, Unfused, are_alike, aten, equal, is_contiguous, value

_CUDNNS_CHANNELS = 8  # it pads fewer to so many for the tensor cores, which is slow
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def embeds_patches(node: Any) -> bool:
    """Whether its windows lie side by side, on an input of few channels."""
    if node.target is aten.convolution.default and len(node.args) == 9:
        _, weight, _, *options = node.args
    elif node.target is aten.convolution_backward.default and len(node.args) == 11:
        _, _, weight, _, *options, _ = node.args
    else:
        return False
    stride, padding, dilation, is_transposed, _, groups = options
    if value(weight) is None or not all(isinstance(size, int) for size in value(weight).shape):
        return False
    _, channels, *window = value(weight).shape
    is_plain = not is_transposed and groups == 1 and set(padding) == {0} and set(dilation) == {1}
    steps = list(stride) * len(window) if len(stride) == 1 else list(stride)
    return is_plain and steps == window and math.prod(window) > 1 and 0 < channels < _CUDNNS_CHANNELS


class _Rewriter:
    def __init__(self, graph: Graph, node: Any, weight: Any) -> None:
        self.graph, self.node, self.shape = graph, node, list(value(weight).shape)
        self.axes = range(2, len(self.shape))  # of the image

    def add(self, target: Any, *arguments: Any, **options: Any) -> Any:
        return self.graph.add(self.node, target, *arguments, **options)

    def rows(self, x: Any, width: int) -> Any:
        """A row for each patch, of an `x` whose first dimensions are the batch, the channels and the patches."""
        turned = self.add(aten.permute.default, x, [0, *self.axes, 1, *range(len(self.shape), value(x).dim())])
        packed = self.add(aten.clone.default, turned, memory_format=torch.contiguous_format)
        return self.add(aten.reshape.default, packed, [-1, width])

    def windows(self, x: Any) -> Any:
        for axis in self.axes:
            x = self.add(aten.unfold.default, x, axis, self.shape[axis], self.shape[axis])
        return x

    def like(self, x: Any, old: Any) -> Any:
        """With the strides that its users expect. Inductor makes no copy for those that can do without."""
        format = torch.contiguous_format if is_contiguous(value(old)) else _CHANNELS_LAST.get(len(self.shape))
        if not are_alike(new := self.add(aten.clone.default, x, memory_format=format), old):
            raise Unfused("its result has unusual strides")
        return new

    def forward(self, x: Any, weight: Any, bias: Any) -> dict[Any, Any]:
        outputs, depth, windows = self.shape[0], math.prod(self.shape[1:]), self.windows(x)
        matrix = self.add(aten.permute.default, self.add(aten.reshape.default, weight, [outputs, depth]), [1, 0])
        factors = self.rows(windows, depth), matrix
        y = self.add(aten.mm.default, *factors) if bias is None else self.add(aten.addmm.default, bias, *factors)
        sizes = [self.graph.size(self.node, windows, axis) for axis in (0, *self.axes)]
        y = self.add(aten.reshape.default, y, [*sizes, outputs])
        y = self.add(aten.permute.default, y, [0, len(sizes), *range(1, len(sizes))])
        return {self.node: self.like(y, self.node)}

    def backward(self, grad: Any, x: Any) -> dict[Any, Any]:
        if any(user.target is not operator.getitem or user.args[1] == 0 for user in self.node.users):
            raise Unfused("its input needs a gradient")
        rows, results = self.rows(grad, self.shape[0]), {}
        for user in self.node.users:
            if user.args[1] == 1:
                patches = self.rows(self.windows(x), math.prod(self.shape[1:]))
                product = self.add(aten.mm.default, self.add(aten.permute.default, rows, [1, 0]), patches)
                results[user] = self.like(self.add(aten.reshape.default, product, self.shape), user)
            else:
                results[user] = self.add(aten.sum.dim_IntList, rows, [0])
        return results


def rewrite_patches(graph: Graph, node: Any) -> None:
    """If it raises an exception, it has only added nodes that nothing uses."""
    is_forward = node.target is aten.convolution.default
    x, weight = node.args[:2] if is_forward else node.args[1:3]
    if reason := _serving.refusal(value(x).device, value(x).dtype):
        raise Unfused(reason)
    if any(equal(size, 0) for size in (*value(x).shape, *value(weight).shape)):
        raise Unfused("it is empty")
    rewriter = _Rewriter(graph, node, weight)
    results = rewriter.forward(*node.args[:3]) if is_forward else rewriter.backward(*node.args[:2])
    for old, new in results.items():
        old.replace_all_uses_with(new)
    graph.erase_unused([node, *results])
