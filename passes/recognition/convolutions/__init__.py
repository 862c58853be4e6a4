"""Finding convolutions with constant weights, and pooling."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import attrs
import numpy as np

from ir import functions as fn
from ir.dims import Shape, product
from ir.graph import Function, Node, Value
from ir.known import known
from ir.ops import Elementwise, Matmul, Op, Reduce, Reshape, Transpose
from ir.rebuilder import Rebuilder
from ir.symbolic import Sym, emit
from ir.types import Array
from passes.dead_code import dce
from passes.recognition import layers
from passes.recognition.arithmetic import is_float, number, unbroadcast
from passes.recognition.convolutions.geometry import CHANNELS, Geometry, fit
from passes.recognition.convolutions.positions import by_tap, origins, probed
from passes.recognition.convolutions.terms import leaves, term_of

Build: TypeAlias = Callable[[Sym], Sym]
"""Emits a layer, given the new value of its source."""

_IDENTITIES = {"add": 0, "maximum": -np.inf}


@attrs.frozen
class _Layer:
    source: Value
    build: Build
    then: Sequence[Op] = ()
    """The changes of layout that follow the layer."""
    scale: float = 1


@attrs.frozen
class _Tree:
    """A sum or a maximum of layers and of other parts, such as a bias or a residual."""

    ufunc: str
    layers: Sequence[_Layer]
    others: Sequence[Value]


def find_convolutions(function: Function) -> Function:
    """From last to first, since a part of a sum of taps may look like a smaller kernel."""
    found: dict[Node, _Tree] = {}
    seen: set[Node | None] = set()
    for node in reversed(list(function.walk())):
        ufunc = _combination(node.op)
        if ufunc and node not in seen and is_float(node.result):
            parts, nodes = leaves(node.result, ufunc)
            parts = [part for part in parts if number(part) != _IDENTITIES[ufunc]]
            tree = _tree(node.result, parts, ufunc)
            seen.update(nodes, (part.node for part in set(parts) - set(tree.others)))
            if tree.layers:
                found[node] = tree
    return dce(_Replacer(found).function(function)) if found else function


def _combination(op: Op) -> str | None:
    match op:
        case Elementwise(name) | Reduce(name) if name in _IDENTITIES:
            return name
    return "add" if isinstance(op, Matmul) else None


class _Replacer(Rebuilder):
    def __init__(self, found: dict[Node, _Tree]) -> None:
        super().__init__()
        self.found = found

    def visit(self, node: Node) -> Sequence[Value]:
        if (tree := self.found.get(node)) is None:
            return super().visit(node)
        parts = [self._emit(layer, node.result.shape) for layer in tree.layers]
        parts += map(Sym, self.values(tree.others))
        return [functools.reduce(functools.partial(fn.apply, tree.ufunc), parts).value]

    def _emit(self, layer: _Layer, shape: Shape) -> Sym:
        result = layer.build(Sym(self.value(layer.source)))
        for op in (*layer.then, Reshape(shape)):
            result = emit(self.op(op), result)
        return result if layer.scale == 1 else result * layer.scale


def _tree(root: Value, parts: list[Value], ufunc: str) -> _Tree:
    """The parts that read one source may make a layer together."""
    found, others = [], parts
    for family in [_per_channel] + [_dense] * (ufunc == "add"):
        groups: dict[Value, list[Value]] = {}
        for part in others:
            view = _product(part).view if family is _dense else term_of(part, ufunc).view
            if part.shape == root.shape and (origin := next(origins([view]), None)):
                groups.setdefault(origin.source, []).append(part)
        for group in groups.values():
            # A lone part of a larger tree is found by itself, later.
            if (len(group) > 1 or parts == [root]) and (layer := next(family(group, ufunc), None)):
                found.append(layer)
                others = [part for part in others if part not in group]
    return _Tree(ufunc, found, others)


def _per_channel(parts: list[Value], ufunc: str) -> Iterator[_Layer]:
    terms = [term_of(part, ufunc) for part in parts]
    if len(terms) == 1 and not terms[0].axes:
        return
    for origin in origins([term.view for term in terms]):
        if origin.source.rank >= 3:
            likely = origin.has_windows or origin.source.rank < terms[0].view.rank
        else:  # Stencils and rolling maxima of signals stay as they are, and so keep their NaN.
            likely = origin.has_windows and ufunc == "add" and bool(terms[0].axes)
        if not likely or (positions := origin.positions([term.view for term in terms])) is None:
            continue
        taps = [
            tap
            for term, array in zip(terms, positions)
            for tap in by_tap(array, probed(term.view.shape), term.axes)
        ]
        geometry = fit(origin.source.shape, taps, sums_channels=False)
        if not geometry or all(sweep.outputs == 1 or sweep.taps == 1 for sweep in geometry.sweeps):
            continue
        table = geometry.table([tap for term in terms for tap in term.weights_by_tap()])
        if table is not None:
            # Average pooling loses NaN, which a moving sum or a sum of two slices must keep.
            is_layer = min(geometry.size) > 1 or (origin.source.rank >= 3 and len(terms) == 1)
            may_pool = is_layer or ufunc == "maximum"
            yield from _with_table(origin.source, ufunc, geometry, table, may_pool)


def _with_table(
    source: Value, ufunc: str, geometry: Geometry, table: Array, may_pool: bool
) -> Iterator[_Layer]:
    """`table` has a row of weights for each channel."""

    def pool(x: Sym) -> Sym:
        layer = layers.max_pool_2d if ufunc == "maximum" else layers.average_pool_2d
        y = layer(geometry.image(x), size=geometry.size, strides=geometry.strides)
        return fn.transpose(y, geometry.order)

    def depthwise(x: Sym) -> Sym:
        kernel = geometry.kernel(table.astype(x.dtype)).swapaxes(0, CHANNELS)
        y = _convolve(layers.depthwise_conv_2d, geometry, kernel, x)
        return fn.transpose(y, geometry.order)

    if may_pool and geometry.dilations == (1, 1) and (table == table.flat[0]).all():
        yield _Layer(source, pool, scale=float(table[0].sum()) if ufunc == "add" else 1)
    elif ufunc == "add":
        yield _Layer(source, depthwise)


def _convolve(layer: Callable[..., Sym], geometry: Geometry, kernel: Array, source: Sym) -> Sym:
    # A constant is row-major, so one in the kernel's own memory order needs no copy.
    stored = np.argsort([-stride for stride in kernel.strides], kind="stable")
    weights = fn.transpose(kernel.transpose(stored), np.argsort(stored).tolist())
    image = geometry.image(source)
    return layer(image, weights, strides=geometry.strides, dilations=geometry.dilations)


@attrs.frozen(eq=False)
class _Product:
    """`view @ weights`, or `weights @ view`, and then some changes of layout."""

    view: Value
    weights: Value | None = None
    weights_first: bool = False
    shape: Shape = ()
    then: tuple[Op, ...] = ()


def _product(value: Value) -> _Product:
    then: list[Op] = []
    while value.node and isinstance(value.op, Reshape | Transpose):
        then.insert(0, value.op)
        (value,) = value.node.operands
    if value.node and isinstance(value.op, Matmul):
        for weights_first in (False, True):
            view, weights = value.node.operands[:: -1 if weights_first else 1]
            if unbroadcast(weights).shape == weights.shape[-2:]:
                weights = unbroadcast(weights)
            if weights.fixed and weights.rank <= 2 <= view.rank:
                return _Product(view, weights, weights_first, value.shape, tuple(then))
    return _Product(value)


def _dense(parts: list[Value], ufunc: str) -> Iterator[_Layer]:
    first, *_ = products = list(map(_product, parts))
    alike = len({(p.weights_first, p.shape, p.then) for p in products}) == 1
    if not alike or not all(p.weights for p in products):
        return
    for origin in origins([p.view for p in products]):
        positions = origin.has_windows and origin.positions([p.view for p in products])
        if not positions or (origin.source.rank < 3 and len(products) > 1):
            continue
        taps = [
            tap
            for p, array in zip(products, positions)
            for tap in by_tap(array, probed(p.view.shape), [p.view.rank - 1 - p.weights_first])
        ]
        geometry = fit(origin.source.shape, taps, sums_channels=True)
        if (
            not geometry
            or geometry.outputs == (1, 1)
            or (1, 1) == geometry.size == geometry.strides
        ):
            continue  # A dense layer does as well.
        matrices = [m for p in products if p.weights and (m := known(p.weights)) is not None]
        if len(matrices) == len(products):
            rows = [np.atleast_2d(m if first.weights_first else m.T) for m in matrices]
            if order := _axis_order(first, geometry):
                build = functools.partial(_convolution, geometry, rows, order)
                yield _Layer(origin.source, build, then=(Reshape(first.shape), *first.then))


def _axis_order(like: _Product, geometry: Geometry) -> tuple[int, ...] | None:
    """The filters come last, or before the axes that make up the product's columns."""
    order = [axis for axis in geometry.order if axis != CHANNELS]
    columns = probed(like.shape)[-1] if like.weights_first else 1
    counts = [geometry.sweeps[axis].outputs for axis in order]
    splits = [at for at in range(4) if product(counts[at:]) == columns]
    return (*order[: splits[-1]], CHANNELS, *order[splits[-1] :]) if splits else None


def _convolution(geometry: Geometry, rows: list[Array], order: Sequence[int], source: Sym) -> Sym:
    kernel = geometry.kernel(np.concatenate(rows, -1) if rows[1:] else rows[0])
    return fn.transpose(_convolve(layers.conv_2d, geometry, kernel, source), order)
