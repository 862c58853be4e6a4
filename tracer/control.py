"""Explicit control flow, for code whose source is not at hand.

Each is plain Python, and so does the same outside a trace.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

State = TypeVar("State")


def cond(pred: Any, then: Callable[..., Any], otherwise: Callable[..., Any], *operands: Any) -> Any:
    """`then(*operands)` if `pred` holds, else `otherwise(*operands)`."""
    if pred:
        return then(*operands)
    return otherwise(*operands)


def while_loop(test: Callable[[State], Any], body: Callable[[State], State], state: State) -> State:
    """Replace `state` by `body(state)` as long as `test(state)` holds."""
    while test(state):
        state = body(state)
    return state


def scan(
    step: Callable[[State, Any], tuple[State, Any]], state: State, xs: Any
) -> tuple[State, Any]:
    """Run `state, y = step(state, x)` for each row `x` of `xs`. Gives the state and all `y`.

    `xs` and `y` may be tuples, lists or dicts of arrays, and `y` may be `None`.
    """
    rows = _leaves(xs)
    count = len(rows[0])
    for leaf in rows:
        if len(leaf) != count:
            raise ValueError("the arrays that scan runs over differ in length")
    if count == 0:
        raise ValueError("scan needs at least one row, to tell the shape of what it stacks")
    state, y = step(state, _map(lambda leaf: leaf[0], xs))
    ys = _map(lambda leaf: np.repeat(np.asarray(leaf)[None], count, axis=0), y)
    for i in range(1, count):
        state, y = step(state, _row(xs, i))
        for stack, leaf in zip(_leaves(ys), _leaves(y)):
            stack[i] = leaf
    return state, ys


def _row(xs: Any, i: int) -> Any:
    return _map(lambda leaf: leaf[i], xs)


def _map(change: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _map(change, item) for key, item in tree.items()}
    if isinstance(tree, tuple | list):
        items = [_map(change, item) for item in tree]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    return None if tree is None else change(tree)


def _leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    _map(found.append, tree)
    return found
