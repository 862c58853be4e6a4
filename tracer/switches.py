"""Turning compilation off, for debuggers."""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar

DISABLED = ContextVar("disabled", default=os.environ.get("TRACER_DISABLE", "0") not in ("", "0"))


@contextlib.contextmanager
def disabled() -> Iterator[None]:
    """Within this, jitted functions run as plain Python. `TRACER_DISABLE=1` does so throughout."""
    token = DISABLED.set(True)
    try:
        yield
    finally:
        DISABLED.reset(token)
