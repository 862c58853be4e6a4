"""NumPy's functions, written once on symbolic arrays: `from ir import functions as fn`."""

from ir.functions.control import cond, for_loop, while_loop
from ir.functions.elementwise import apply, apply_all, cast, lift, result_type, stretch, where
from ir.functions.registry import FUNCTIONS, Unsupported
from ir.functions.scalars import as_dim, dim_of, needed, require, size

__all__ = [
    "FUNCTIONS", "Unsupported", "apply", "apply_all", "as_dim", "cast", "cond", "dim_of",
    "for_loop", "lift", "needed", "require", "result_type", "size", "stretch", "where",
    "while_loop",
]  # fmt: skip
