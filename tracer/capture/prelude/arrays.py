"""NumPy's functions that take or give Python's objects."""

from typing import Any

import numpy as np


def nested_lists(array: Any) -> Any:
    return [row.tolist() for row in list(array)[:]]


def apply_along_axis(function: Any, axis: int, array: Any, *args: Any, **kwargs: Any) -> Any:
    array = np.asarray(array)
    axis %= array.ndim
    lanes = np.moveaxis(array, axis, -1)
    rows = lanes.reshape(-1, lanes.shape[-1])
    results = np.array([function(row, *args, **kwargs) for row in rows])
    inner = range(results.ndim - 1)
    results = results.reshape(lanes.shape[:-1] + results.shape[1:])
    return np.moveaxis(results, [array.ndim - 1 + i for i in inner], [axis + i for i in inner])


def vectorized(function: Any, dtype: Any, *args: Any) -> Any:
    arrays = np.broadcast_arrays(*args)
    # NumPy hands the function Python numbers, and takes the dtype from the first result.
    columns = [array.ravel().tolist() for array in arrays]
    if dtype is None:
        dtype = np.asarray(function(*[array.ravel()[0] for array in arrays])).dtype
    results = np.empty(arrays[0].size, dtype)
    for position, items in enumerate(zip(*columns)):
        results[position] = function(*items)
    return results.reshape(arrays[0].shape)


def fromfunction(function: Any, shape: Any, *, dtype: Any = float, **kwargs: Any) -> Any:
    return function(*np.indices(shape, dtype), **kwargs)


def fromiter(items: Any, dtype: Any, count: Any = -1) -> Any:
    array = np.array(list(items), dtype)
    if len(array) < count:
        raise ValueError("the iterator is too short")
    return array if count < 0 else array[:count]


def piecewise(x: Any, conditions: Any, functions: Any, *args: Any, **kwargs: Any) -> Any:
    x = np.asarray(x)
    conditions = list(conditions) if np.ndim(conditions) > x.ndim else [conditions]
    if len(functions) == len(conditions) + 1:
        conditions.append(~np.any(conditions, axis=0))
    result = np.zeros_like(x)
    for condition, function in zip(conditions, functions, strict=True):
        result[condition] = (
            function(x[condition], *args, **kwargs) if callable(function) else function
        )
    return result
