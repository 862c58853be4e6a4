"""The backends by name. Each is imported on first use."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ir.errors import Error

if TYPE_CHECKING:
    from ir.graph import Function
    from lowering.executable import Backend

DEFAULT_BACKEND = "native"

_MODULES = {"native": "lowering.native", "numpy": "lowering.numpy_source"}
CHECK_ARGUMENTS = frozenset({"native"})
"""The backends whose executables raise `WrongArguments`, so that no guard need check the same."""


def check_backend_name(name: str) -> str:
    """Refuse a wrong name at once, without the cost of importing a backend."""
    if not isinstance(name, str) or name not in _MODULES:
        raise Error(
            f"there is no backend {name!r}", hint=f"choose {' or '.join(map(repr, _MODULES))}"
        )
    return name


def backend_named(name: str) -> Backend:
    backend: Backend = importlib.import_module(_MODULES[check_backend_name(name)]).compile_function
    return backend


def describe_compiled(name: str, function: Function) -> dict[str, Sequence[object]]:
    """What a backend makes of a function, under headings, if it can say."""
    if (describe := getattr(importlib.import_module(_MODULES[name]), "describe", None)) is None:
        return {}
    made = describe(function)
    return {"kernels": made.kernels, "library calls": made.calls, "copies in loops": made.copies}
