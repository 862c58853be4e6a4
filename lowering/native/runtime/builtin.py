"""A program's text becomes a Python builtin."""

from __future__ import annotations

import ctypes
from collections.abc import Collection, Sequence
from functools import partial

from ir.types import TensorType
from lowering.executable import Executable
from lowering.native.runtime.engine import Code, compile_text
from lowering.native.runtime.generators import lend
from lowering.native.runtime.host import Cpu
from lowering.native.runtime.prelude import with_prelude
from lowering.native.runtime.subset.loader import native
from lowering.native.runtime.support import entry
from lowering.native.runtime.support.capi import ROW_MAJOR, WRITEABLE
from lowering.native.runtime.support.records import Program
from lowering.native.runtime.table import Table

_new_builtin = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


def build(
    text: str,
    table: Table,
    parameters: Sequence[TensorType],
    results: Sequence[TensorType],
    writes: Collection[int] = (),
    tiny: bool = False,
) -> Executable:
    """`writes` are the parameters that the code writes to. Wrong arguments are a `TypeError`."""
    native(entry.enter)
    whole = with_prelude(text)
    code, arena = Code(whole, lambda: whole), table.arena
    flags = [ROW_MAJOR | WRITEABLE * (index in writes) for index in range(len(parameters))]
    program = arena.record(
        Program,
        entry=code.address("entry"),
        table=arena.words(table.addresses),
        parameters=arena.layouts(parameters, flags),
        parameter_count=len(parameters),
        results=arena.layouts(results, [0] * len(results)),
        result_count=len(results),
        result_words=1 + max((result.rank for result in results), default=0),
        detail_bytes=table.detail_bytes,
        keeps_gil=tiny,
        lenders=arena.words(arena.object(partial(lend, find)) for find in table.generators),
        lender_count=len(table.generators),
    )
    builtin: Executable = _new_builtin(entry.METHOD, (int(program), code, arena), None)
    return builtin


def machine_code(text: str, cpu: Cpu) -> bytes:
    """The object file for a text that `build` takes."""
    return compile_text(with_prelude(text), cpu)
