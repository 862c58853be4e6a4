"""Programs: calling them from Python, binding their parameters, and their files."""

from tracer.program.arguments import ArgumentError
from tracer.program.program import Program, load, parse, save

__all__ = ["ArgumentError", "Program", "load", "parse", "save"]
