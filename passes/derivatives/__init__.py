"""Derivatives, as passes from IR to IR.

`rules/` holds a forward rule for each op and a transpose for each linear op. Forward mode emits the
rules. Reverse mode transposes what they would emit, from the last node to the first.
"""

from passes.derivatives.forward import jvp
from passes.derivatives.reverse.sweep import vjp
from passes.derivatives.rules.registry import DerivativeError

__all__ = ["DerivativeError", "jvp", "vjp"]
