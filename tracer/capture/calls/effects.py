"""Which library functions have effects, and which can be tried out while tracing."""

from __future__ import annotations

import functools
import io
import logging
import random
import time
import warnings
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from tracer.capture.attempt import context
from tracer.capture.objects import libraries, proxies

_COMPUTING = {"numpy", "scipy", "math", "cmath", "statistics", "random", "builtins", "re"}
"""The libraries whose functions can be tried out without harm, but for those below."""
_TOUCHING_THE_WORLD = {
    *("save", "savez", "savez_compressed", "savetxt", "load", "loadtxt", "genfromtxt", "fromfile"),
    *("tofile", "dump", "memmap", "open_memmap", "seterr", "seterrcall", "setbufsize", "nditer"),
    *("set_printoptions", "printoptions", "setflags", "open", "input", "exec", "eval", "id"),
    *("breakpoint", "set_bit_generator", "memoryview"),
}
CLOCKS = {time.time, time.perf_counter, time.monotonic, time.process_time, time.time_ns}
_LOGGING = {"debug", "info", "warning", "error", "critical", "exception", "log"}
_EFFECTS_OF = {
    np.random.Generator: {"seed"},
    np.random.RandomState: {"seed"},
    random.Random: {"seed"},
    logging.Logger: _LOGGING,
    io.IOBase: {"write", "flush"},
}
"""The methods that are called for their effect alone."""


def is_effect(function: Any) -> bool:
    """Whether it is called for its effect alone, so that its result is known to be `None`."""
    name, module = getattr(function, "__name__", ""), libraries.module_of(function)
    if function in (print, warnings.warn, time.sleep) or module.startswith("numpy.testing"):
        return True
    if (module, name) in {("logging", level) for level in _LOGGING} or module.startswith("tqdm"):
        return True
    if isinstance(getattr(function, "__self__", None), io.IOBase):
        return name in _EFFECTS_OF[io.IOBase]
    return name in ("seed", "set_state") and "random" in module


def is_method_effect(kind: type, name: str) -> bool:
    if name in ("write", "flush") and kind.__module__.startswith(("_pytest", "ipy")):
        return True  # What stands in for `sys.stdout` in tests and notebooks.
    listed = any(issubclass(kind, base) and name in names for base, names in _EFFECTS_OF.items())
    return listed or name in ("__setitem__", "__delitem__")


def touches_the_world(label: str) -> bool:
    return label.rpartition(".")[2] in _TOUCHING_THE_WORLD or label.startswith("scipy.io")


def require_harmless(label: str, library: str | None, given: list[Any]) -> None:
    if touches_the_world(label) or library not in _COMPUTING:
        context.refuse(
            f"{label} cannot be called from compiled code: it may have effects, or give anything",
            hint="call it before or after the compiled function",
        )
    if any(map(is_users_function, given)):
        context.refuse(
            f"{label} is given a function of yours, which it would call untraced",
            hint=f"compile that function instead, and call {label} from plain Python",
        )


def is_users_function(thing: Any) -> bool:
    if type(thing) is functools.partial:
        return is_users_function(thing.func)
    if type(thing) is proxies.Proxy:
        return "__call__" in dir(thing.__class__)
    return type(thing) in (FunctionType, MethodType) and libraries.library_of(thing) is None
