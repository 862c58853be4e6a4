"""Checking a new model file against its program, before it replaces an older one."""

from tracer.program.checking.verdict import save_checked

__all__ = ["save_checked"]
