"""A compiler for unchanged NumPy functions: native code, readable source and model files."""

from ir.errors import Error, ExportError, LoadError, ParseError, TraceError
from tracer.control import cond, scan, while_loop
from tracer.jitted import jit, trace
from tracer.program import Program, load, parse, save
from tracer.specs import spec
from tracer.switches import disabled

__all__ = [
    "Error", "ExportError", "LoadError", "ParseError", "Program", "TraceError",
    "cond", "disabled", "jit", "load", "parse", "save", "scan", "spec", "trace", "while_loop",
]  # fmt: skip
