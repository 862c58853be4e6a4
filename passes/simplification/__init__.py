"""Rewrites that keep every bit of every result: NaN, signed zeros and overflow included."""

from ir.graph import Function
from passes.dead_code import dce
from passes.rewriting import RuleBuilder, rules_in
from passes.simplification import arithmetic, control, indexing, logic, shapes
from passes.simplification.conditions import ConditionTracker

RULES = [rule for part in (shapes, indexing, arithmetic, logic, control) for rule in rules_in(part)]


def simplify(function: Function) -> Function:
    """One sweep of `RULES`, which also merges equal nodes and works out scalars; then `dce`."""
    return dce(ConditionTracker(RuleBuilder(RULES)).function(function))
