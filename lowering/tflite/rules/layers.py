"""Matrix products, and the composites that `passes.recognition` finds."""

from __future__ import annotations

from typing import Any

import numpy as np

from ir.dims import static
from ir.graph import Node
from ir.ops import Composite, Matmul
from ir.types import F32, TensorType
from lowering.tflite.graph import Graph
from lowering.tflite.model import Tensor
from lowering.tflite.rules.elementwise import apply
from lowering.tflite.rules.table import lowers


@lowers("matmul")
def matmul(g: Graph, op: Matmul, node: Node, a: Tensor, b: Tensor) -> Tensor:
    """Of matrices, or stacks of them."""
    if _is_weights(b):
        return _dense(g, a, g.transpose(b, (1, 0)))
    if _is_weights(a):
        return _swap(g, _dense(g, _swap(g, b), a))
    stacks = g.unbroadcast([a, b], (*node.result.shape[:-2], 1, 1))
    a, b = (x if x.shape[-2:] == y.shape[-2:] else y for x, y in zip(stacks, (a, b)))
    adjoint = g.transposed(b)[1][-2:] == (b.rank - 1, b.rank - 2)
    return g.add("BATCH_MATMUL", node.result.type, a, _swap(g, b) if adjoint else b, adj_y=adjoint)


def _is_weights(x: Tensor) -> bool:
    return x.data is not None and x.rank == 2


def _swap(g: Graph, x: Tensor) -> Tensor:
    return g.transpose(x, (*range(x.rank - 2), x.rank - 1, x.rank - 2))


def _no_bias(g: Graph, channels: int) -> Tensor:
    """Zeros, into which `lowering.tflite.fusion` folds what the program adds."""
    return g.constant(np.zeros(channels, F32))


def _dense(g: Graph, x: Tensor, weights: Tensor) -> Tensor:
    units = static(weights.shape[0])
    type_ = TensorType(F32, (*x.shape[:-1], units))
    bias = _no_bias(g, units)
    return g.add("FULLY_CONNECTED", type_, x, weights, bias, keep_num_dims=x.rank > 2)


@lowers("sigmoid")
def sigmoid(g: Graph, op: Composite, node: Node, x: Tensor, *_: Tensor) -> Tensor:
    return apply(g, "LOGISTIC", x.type, [x])


@lowers("gelu")
def gelu(g: Graph, op: Composite, node: Node, x: Tensor, *_: Tensor) -> Tensor:
    return apply(g, "GELU", x.type, [x], **dict(op.settings))


@lowers("softmax")
def softmax(g: Graph, op: Composite, node: Node, x: Tensor, *_: Tensor) -> Tensor:
    settings: dict[str, Any] = dict(op.settings)
    swap = list(range(x.rank))
    swap[settings["axis"]], swap[-1] = swap[-1], swap[settings["axis"]]
    x = g.transpose(x, swap)
    return g.transpose(g.add("SOFTMAX", x.type, x, beta=1.0), swap)
