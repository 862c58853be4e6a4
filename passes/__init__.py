"""Passes: functions from IR to IR."""

from passes.dead_code import dce
from passes.inlining import inline
from passes.pipeline import optimize

__all__ = ["dce", "inline", "optimize"]
