"""`check_gradients`: derivatives against central differences."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ir import functions as fn
from ir.types import Array
from passes.derivatives.rules.registry import is_inexact
from tracer.capture.tracing import argument_sources
from tracer.transforms import staging
from tracer.transforms.calls import Argnums, positions
from tracer.transforms.compiled import Function, transformed
from tracer.transforms.gradients import grad
from tracer.transforms.trees import Path, Tree, name_of

MOST_ELEMENTS = 200
"""Of a larger argument, this many elements are tried, and one direction through all of them."""


def check_gradients(
    function: Function,
    /,
    *args: Any,
    order: int = 1,
    argnums: Argnums | None = None,
    step: float = 1e-6,
    rtol: float = 1e-4,
    atol: float = 1e-6,
) -> None:
    """Compare the derivatives up to `order` with central differences, in float64.

    All the floats in the arguments are varied, or those in `argnums`. A result that is no scalar is
    summed with random weights. Raises `AssertionError` at a difference.
    """
    if order < 1:
        raise ValueError(f"the order must be at least 1, not {order}")
    tree = Tree.of(args)
    varied = range(len(args)) if argnums is None else positions(argnums, len(args))
    leaves = {path: _widened(leaf) for path, leaf in tree.leaves.items()}
    paths = [path for path, leaf in leaves.items() if path[0] in varied and _is_inexact(leaf)]
    if not paths:
        raise TypeError("check_gradients needs an argument that holds floats")
    labels = [source.label for source in argument_sources(function, len(args), ())]
    point = tuple(np.asarray(leaves[path]) for path in paths)
    rest = tree.rebuilt(leaves.values())
    scalar = transformed(_weighted_sum, function, tuple(paths))
    for level in range(1, order + 1):
        gradient = grad(scalar)
        for path, slot, exact in zip(paths, range(len(paths)), gradient(point, rest)):
            rows = [
                (
                    where,
                    np.vdot(direction, exact).real,
                    *_difference(scalar, point, rest, slot, direction, step),
                )
                for where, direction in _directions(point[slot])
            ]
            _compare(rows, name_of((labels[path[0]], *path[1:])), level, rtol, atol)
        scalar = transformed(_weighted_sum, gradient, None)


def _is_inexact(leaf: Any) -> bool:
    return np.asarray(leaf).dtype.kind in "fc"


def _widened(leaf: Any) -> Any:
    if not isinstance(leaf, np.ndarray | np.generic) or not _is_inexact(leaf):
        return leaf
    return leaf.astype(np.promote_types(leaf.dtype, np.float64))


def _weighted_sum(function: Any, paths: Sequence[Path] | None, args: Any, _: Any) -> Any:
    """A real scalar of `function`. With `paths`, the first argument holds those leaves of the second."""
    if paths is not None:
        tree, given = Tree.of(args[1]), dict(zip(paths, args[0]))
        args = tree.rebuilt(
            staging.like(leaf, staging.sym_of(given.get(path, leaf)))
            if path in given or leaf.__class__ is np.ndarray
            else leaf
            for path, leaf in tree.leaves.items()
        )
    results = [staging.sym_of(x) for x in Tree.of(staging.call(function, args, {})).leaves.values()]
    floats = [x for x in results if is_inexact(x)]
    if not floats:
        staging.refuse("the function returns no floats, and so has no gradient to check")
    if len(floats) == 1 and not floats[0].ndim and floats[0].dtype.kind == "f":
        return staging.result(floats[0])
    total = fn.array(0.0)
    for number, x in enumerate(floats):
        # Weights that follow no pattern of the function's, for any length.
        angles = (fn.arange(x.size) + 1.0 + number / 7) ** 1.5
        weights = fn.apply("cos", angles) + (
            1j * fn.apply("sin", angles) if x.dtype.kind == "c" else 0
        )
        total += (fn.ravel(x) * weights).real.sum()
    return staging.result(total)


def _directions(x: Array) -> Iterator[tuple[str, Array]]:
    random, units = np.random.default_rng(0), (1, 1j) if x.dtype.kind == "c" else (1,)
    for flat in sorted(random.permutation(x.size)[:MOST_ELEMENTS]):
        index = [int(i) for i in np.unravel_index(flat, x.shape)]
        for unit in units:
            direction = np.zeros(x.shape, x.dtype)
            direction[tuple(index)] = unit
            yield f"{index or ''}{'.imag' * (unit != 1)}", direction
    if x.size > MOST_ELEMENTS:
        yield " along a random direction", random.normal(size=x.shape) / np.sqrt(x.size)


def _difference(
    scalar: Function, point: tuple[Array, ...], rest: Any, slot: int, direction: Array, step: float
) -> tuple[float, float]:
    """The slope along `direction`, and how much of it may be rounding."""
    h = step * max(1.0, abs(np.vdot(direction, point[slot])))
    above, below = (
        scalar(
            (*point[:slot], np.asarray(point[slot] + move * direction), *point[slot + 1 :]), rest
        )
        for move in (h, -h)
    )
    return (above - below) / (2 * h), 8 * np.spacing(abs(above)) / h


def _compare(rows: list[Any], name: str, level: int, rtol: float, atol: float) -> None:
    def excess(row: Any) -> float:
        _, exact, estimate, rounding = row
        ratio = abs(exact - estimate) / (atol + rounding + rtol * abs(estimate))
        return float(np.nan_to_num(ratio, nan=np.inf))

    if rows and excess(worst := max(rows, key=excess)) > 1:
        raise AssertionError(
            f"the derivative of order {level} in {name}{worst[0]} is {worst[1]:.9g},"
            f" but central differences give {worst[2]:.9g}"
        )
