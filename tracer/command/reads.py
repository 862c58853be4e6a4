"""The command never overwrites a file that it read, nor one that the user's code read."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from ir.errors import Error

_opened: ContextVar[set[str]] = ContextVar("opened")


@contextlib.contextmanager
def protecting_reads(outputs: Sequence[Path]) -> Iterator[None]:
    """Fail after the block if it opened or imported one of `outputs`, under any name."""
    _listen()
    token = _opened.set(opened := set[str]())
    try:
        yield
    finally:
        _opened.reset(token)
    # An import opens only the bytecode, if that is up to date.
    modules = [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]
    opened.update(module["__file__"] for module in modules if module.get("__file__"))
    for output in filter(os.path.exists, outputs):
        if any(os.path.exists(file) and output.samefile(file) for file in opened):
            raise Error(
                f"will not overwrite {output}, which this command reads",
                hint="choose another name after -o",
            )


@functools.cache
def _listen() -> None:
    sys.addaudithook(_record)  # For good: Python cannot remove a hook.


def _record(event: str, details: tuple[Any, ...]) -> None:
    opened = _opened.get(None) if event == "open" else None
    if opened is not None and not isinstance(details[0], int):
        opened.add(os.path.abspath(os.fsdecode(details[0])))
