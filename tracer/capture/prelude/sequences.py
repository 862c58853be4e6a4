"""Built-in functions and the methods of lists."""

import operator
from typing import Any

import numpy as np


def total(items: Any, /, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


def product(items: Any, /, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


def any_true(items: Any) -> Any:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def all_true(items: Any) -> Any:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def contains(items: Any, wanted: Any) -> Any:
    for item in items:  # noqa: SIM110
        if item is wanted or item == wanted:
            return True
    return False


def index(items: Any, wanted: Any) -> Any:
    for position, item in enumerate(items):
        if item is wanted or item == wanted:
            return position
    raise ValueError("the item is not in the list")


def remove(items: Any, wanted: Any) -> None:
    del items[index(items, wanted)]


def count(items: Any, wanted: Any) -> Any:
    return sum(1 for item in items if item is wanted or item == wanted)


def compare_in_order(compare: Any, is_one: Any, a: Any, b: Any) -> Any:
    """How Python compares two tuples or lists."""
    if len(a) and len(b):  # Spares `items == []` a loop.
        for x, y in zip(a, b):
            if not is_one(x, y) and x != y:
                return compare is operator.ne or (compare is not operator.eq and compare(x, y))
    return compare(len(a), len(b))


def extreme(is_better: Any, items: Any, key: Any = None, **default: Any) -> Any:
    if not isinstance(items, (np.ndarray, list, tuple, range)):
        items = list(items)
    if len(items) == 0:
        if default:
            return default["default"]
        raise ValueError("min() or max() of an empty sequence")
    best = items[0]
    best_key = best if key is None else key(best)
    for item in items[1:]:
        item_key = item if key is None else key(item)
        if is_better(item_key, best_key):
            best, best_key = item, item_key
    return best


def extend(target: Any, items: Any) -> Any:
    for item in items:
        target.append(item)
    return target


def tally(items: Any) -> Any:
    """The distinct items in the order in which they first appear, and how often each does."""
    _, first, counts = np.unique(items, return_index=True, return_counts=True, equal_nan=False)
    order = np.argsort(first)
    return [items[position] for position in first[order]], counts[order].tolist()


def count_of(keys: Any, counts: Any, wanted: Any) -> Any:
    return sum(count for key, count in zip(keys, counts) if key == wanted)
