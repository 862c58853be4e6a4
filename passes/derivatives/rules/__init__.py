"""The derivative of each op. Importing a module here registers its rules."""

from passes.derivatives.rules import algebra, elementwise, reductions, transposes  # noqa: F401
from passes.derivatives.rules.registry import push_forward

__all__ = ["push_forward"]
