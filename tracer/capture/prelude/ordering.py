"""`sorted`, `heapq` and `bisect`."""

import math
from typing import Any

import numpy as np


def heappush(heap: Any, item: Any) -> None:
    heap.append(item)
    _rise(heap, len(heap) - 1, 0)


def heappop(heap: Any) -> Any:
    last = heap.pop()
    return heapreplace(heap, last) if heap else last


def heapreplace(heap: Any, item: Any) -> Any:
    least, heap[0] = heap[0], item
    _sink(heap, 0)
    return least


def heappushpop(heap: Any, item: Any) -> Any:
    return heapreplace(heap, item) if heap and heap[0] < item else item


def heapify(heap: Any) -> None:
    for position in reversed(range(len(heap) // 2)):
        _sink(heap, position)


def _rise(heap: Any, position: int, top: int) -> None:
    item = heap[position]
    while position > top and item < heap[(position - 1) // 2]:
        heap[position] = heap[(position - 1) // 2]
        position = (position - 1) // 2
    heap[position] = item


def _sink(heap: Any, top: int) -> None:
    """Down to a leaf and back up, which leaves equal items where `heapq` does."""
    item, position = heap[top], top
    while 2 * position + 1 < len(heap):
        child = 2 * position + 1
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[position] = heap[child]
        position = child
    heap[position] = item
    _rise(heap, position, top)


def nsmallest(n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key)[: max(n, 0)]


def nlargest(n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


def _bisect(side: Any, a: Any, x: Any, lo: Any, hi: Any, key: Any) -> Any:
    hi = len(a) if hi is None else hi
    if key is None and isinstance(x, (int, float, np.number)):
        passed = int(np.searchsorted(a[lo:hi], x, side))
        return lo + passed * bool(side == "right" or x == x)  # No item is less than NaN.
    while lo < hi:
        middle = (lo + hi) // 2
        item = a[middle] if key is None else key(a[middle])
        if x < item if side == "right" else not item < x:
            hi = middle
        else:
            lo = middle + 1
    return lo


def bisect_right(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> Any:
    return _bisect("right", a, x, lo, hi, key)


def bisect_left(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> Any:
    return _bisect("left", a, x, lo, hi, key)


def insort_right(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> None:
    a.insert(_bisect("right", a, x if key is None else key(x), lo, hi, key), x)


def insort_left(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> None:
    a.insert(_bisect("left", a, x if key is None else key(x), lo, hi, key), x)


def keys_of(items: Any, key: Any) -> Any:
    return [key(item) for item in items]


def columns_of(keys: Any) -> Any:
    keys = np.array(keys)
    return tuple(keys.reshape(len(keys), math.prod(keys.shape[1:])).T)


def sort_order(columns: Any, reverse: bool) -> Any:
    """Python's order of the rows that these make: stable, also in reverse."""
    order = np.arange(count := len(columns[0]))
    for column in columns[::-1]:
        order = order[np.argsort((column[::-1] if reverse else column)[order], kind="stable")]
    return (count - 1 - order)[::-1] if reverse else order


def in_order(items: Any, columns: Any, reverse: bool) -> Any:
    return [items[position] for position in sort_order(columns, reverse)]


def most_common(items: Any, counts: Any, n: Any) -> Any:
    return in_order(items, (np.array(counts),), True)[: None if n is None else max(n, 0)]


def inserted_in_order(items: Any, keys: Any, reverse: bool) -> Any:
    """For keys that only their own `<` can order."""
    order = np.arange(len(keys))
    for last in range(1, len(keys)):
        place = last
        while place > 0:
            before, key = keys[order[place - 1]], keys[last]
            if not (before < key if reverse else key < before):
                break
            order[place] = order[place - 1]
            place -= 1
        order[place] = last
    return [items[position] for position in order]
