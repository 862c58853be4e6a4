"""How each op without an effect is written as an expression."""

from lowering.numpy_source.rules import algebra, arithmetic, shapes, subscripts  # noqa: F401
from lowering.numpy_source.rules.registry import RULES

__all__ = ["RULES"]
