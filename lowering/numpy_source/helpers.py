"""Functions that generated code calls. A saved module gets the text of those that it needs."""

import functools
import hashlib
import math
from typing import Any

import numpy as np


def _each(function: Any, x: Any) -> Any:
    """A function of `math`, on each element."""
    return np.fromiter(map(function, x.ravel().data), x.dtype, x.size).reshape(x.shape)[()]


@functools.cache
def _erf_table() -> Any:
    values = _each(math.erf, np.arange(4 * 4096 + 2) / 4096)
    return values.astype(np.float32), np.diff(values).astype(np.float32)


def _erf(x: Any) -> Any:
    """In float32, a straight line between points 1/4096 apart is within 2 ULP, and erf(4) is 1."""
    if x.dtype != np.float32:
        return _each(math.erf, x)
    values, slopes = _erf_table()
    position = np.minimum(np.abs(x), 4) * 4096
    whole = np.floor(position)
    index = whole.astype(np.intp)
    rise = (position - whole) * slopes.take(index, mode="clip")
    return np.copysign(values.take(index, mode="clip") + rise, x)


def _erfc(x: Any) -> Any:
    return _each(math.erfc, x)


def _complex(real: Any, imag: Any) -> Any:
    """Unlike `real + 1j * imag`, it keeps infinities and signed zeros."""
    result = np.empty(np.broadcast(real, imag).shape, np.result_type(real, imag, np.complex64))
    result.real, result.imag = real, imag
    return result[()]


def _span(start: Any, length: Any, step: Any) -> slice:
    stop = int(start) + int(length) * int(step)
    return slice(start, stop if stop >= 0 else None, step) if length else slice(0)


def _argument(value: Any, name: str, dtype: Any, shape: Any, written: bool = False) -> Any:
    """An argument as an array of the type that this code was made for. `None` is any length."""
    if written and not isinstance(value, np.ndarray):
        raise TypeError(f"{name} is written, so it must be an array")
    if isinstance(value, np.ndarray) and type(value) not in (np.ndarray, np.memmap):
        raise TypeError(f"{name} must be a plain array, not a {type(value).__name__}")
    array = np.asarray(value)
    # Python's numbers take the dtype where NumPy would give it to them.
    if not hasattr(value, "dtype") and np.result_type(array.dtype.type(0).item(), dtype) == dtype:
        array = np.asarray(value, dtype)
    fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape))
    if array.dtype.newbyteorder("=") != dtype or not fits:
        expected = f"{np.dtype(dtype)}[{', '.join('?' if n is None else str(n) for n in shape)}]"
        raise TypeError(f"{name} must be {expected}, not {array.dtype}{list(array.shape)}")
    return array if written else np.asarray(array, dtype)


def _require_apart(written: Any, others: Any) -> None:
    for number, array in enumerate(written):
        if any(np.shares_memory(array, other) for other in [*written[:number], *others]):
            raise ValueError("an argument that is written overlaps another: pass a copy of one")


def _digest(arrays: Any) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.ravel().view(np.uint8))
    return digest.hexdigest()[:16]


def _load(file: Any, digest: str) -> Any:
    with np.load(file, allow_pickle=False) as archive:
        arrays = dict(archive)
    if _digest(arrays) != digest:
        raise ImportError(f"{file} was not saved with this module: save the program again")
    return arrays
