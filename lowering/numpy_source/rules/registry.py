"""The table of rules."""

from collections.abc import Callable
from typing import TypeVar

from ir.ops import Op
from lowering.numpy_source.syntax.expressions import Expr

Rule = TypeVar("Rule", bound=Callable[..., Expr])

RULES: dict[type[Op], Callable[..., Expr]] = {}
"""Each takes the terms, the op and its operands. A scalar never comes as a 0-d array, which could
be a view; an array is new unless the buffer policy calls it a view."""


def writes(*ops: type[Op]) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register
