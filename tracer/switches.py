"""What decides whether a jitted function is compiled, traced through, or run as plain Python."""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

TRACE: ContextVar[Any] = ContextVar("trace", default=None)
"""The trace that is running."""

DISABLED = ContextVar("disabled", default=os.environ.get("TRACER_DISABLE", "0") not in ("", "0"))


def raises_on_floats() -> bool:
    return "raise" in np.geterr().values()


@contextlib.contextmanager
def disabled() -> Iterator[None]:
    """Within this, jitted functions run as plain Python. `TRACER_DISABLE=1` does so throughout."""
    token = DISABLED.set(True)
    try:
        yield
    finally:
        DISABLED.reset(token)
