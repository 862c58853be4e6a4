"""Constants, the ops that work on each element, and those that work along axes."""

from __future__ import annotations

from ir.graph import Node
from ir.ops import (
    Accumulate,
    ArgReduce,
    ArgSort,
    Cast,
    Constant,
    Elementwise,
    Iota,
    Matmul,
    Reduce,
    Select,
    Size,
)
from ir.types import F32
from lowering.onnx.graph import Graph, element_type
from lowering.onnx.kernels import OPERATORS, REDUCERS
from lowering.onnx.rules.table import lowers
from passes.recognition.arithmetic import number, unbroadcast


@lowers("constant")
def constant(g: Graph, op: Constant, node: Node) -> str:
    return g.constant(op.value)


@lowers("size")
def size(g: Graph, op: Size, node: Node) -> str:
    return g.dim(op.dim)


@lowers("iota")
def iota(g: Graph, op: Iota, node: Node) -> str:
    return g.add("Range", g.integers(0), g.dim(op.length), g.integers(1))


@lowers("cast")
def cast(g: Graph, op: Cast, node: Node, x: str) -> str:
    return g.add("Cast", x, to=element_type(op.dtype))


def _smallest(g: Graph, node: Node) -> list[str]:
    """The operands, without the broadcasts that the operator's own broadcasting makes up for."""
    shape, sources = node.result.shape, list(map(unbroadcast, node.operands))
    for axis in range(-len(shape), 0):
        if not any(x.rank >= -axis and x.shape[axis] == shape[axis] for x in sources):
            whole = next(i for i, x in enumerate(node.operands) if x.rank)
            sources[whole] = node.operands[whole]
    return [g.tensors[x] for x in sources]


@lowers(*OPERATORS)
def elementwise(g: Graph, op: Elementwise, node: Node, *operands: str) -> str:
    if op.name == "maximum" and node.result.dtype == F32:
        for x, limit in (node.operands, node.operands[::-1]):
            if number(limit) == 0 and x.shape == node.result.shape:
                return g.add("Relu", g.tensors[x])  # Which runtimes fuse with a layer.
    attributes = {"fmod": 1} if op.name == "fmod" else {}
    return g.add(OPERATORS[op.name], *_smallest(g, node), **attributes)


@lowers("select")
def select(g: Graph, op: Select, node: Node, *operands: str) -> str:
    return g.add("Where", *_smallest(g, node))


@lowers("complex")
def complex_(g: Graph, op: Elementwise, node: Node, *parts: str) -> str:
    whole = (g.add("Expand", part, g.dims(node.result.shape)) for part in parts)
    return g.add("Concat", *(g.unsqueeze(part, -1) for part in whole), axis=-1)


@lowers("real", "imag")
def part(g: Graph, op: Elementwise, node: Node, pairs: str) -> str:
    return g.add("Gather", pairs, g.integers(op.name == "imag"), axis=-1)


@lowers("matmul")
def matmul(g: Graph, op: Matmul, node: Node, a: str, b: str) -> str:
    return g.add("MatMul", a, b)


@lowers("reduce")
def reduce(g: Graph, op: Reduce, node: Node, x: str) -> str:
    return g.add(REDUCERS[op.ufunc], x, g.integers(op.axes), keepdims=0)


@lowers("argreduce")
def argreduce(g: Graph, op: ArgReduce, node: Node, x: str) -> str:
    return g.add("ArgMax" if op.kind == "argmax" else "ArgMin", x, axis=op.axis, keepdims=0)


@lowers("accumulate")
def running_sum(g: Graph, op: Accumulate, node: Node, x: str) -> str:
    return g.add("CumSum", x, g.integers(op.axis))


@lowers("argsort")
def argsort(g: Graph, op: ArgSort, node: Node, x: str) -> str:
    """Along the last axis. Of equal elements, `TopK` puts the earlier first."""
    return g.add_all("TopK", 2, x, g.dims(node.result.shape[-1:]), largest=0)[1]
