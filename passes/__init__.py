"""Passes: functions from IR to IR."""

from passes.dead_code import dce
from passes.folding import fold
from passes.hoisting import hoist
from passes.inlining import inline
from passes.outlining import Group, outline
from passes.pipeline import PASSES, cse, optimize
from passes.rewriting import rewrite, rule
from passes.simplification import simplify

__all__ = [
    "PASSES", "Group",
    "cse", "dce", "fold", "hoist", "inline", "optimize", "outline", "rewrite", "rule", "simplify",
]  # fmt: skip
