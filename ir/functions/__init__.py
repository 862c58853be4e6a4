"""NumPy's functions, written once on symbolic arrays: `from ir import functions as fn`.

The commonest are named here. `FUNCTIONS` holds them all, and `call_ufunc` reaches the ufuncs.
"""

# Imported for what they register, with the families that they build on.
from ir.functions import (  # noqa: F401
    bits,
    calculus,
    einsum,
    fourier,
    grids,
    histograms,
    norms,
    polynomials,
    sets,
    signals,
)
from ir.functions.control import cond, for_loop, while_loop
from ir.functions.creation import arange, full, ones, ones_like, zeros, zeros_like
from ir.functions.elementwise import (
    apply,
    apply_all,
    array,
    broadcast_shapes,
    cast,
    lift,
    result_type,
    stretch,
    where,
)
from ir.functions.indexing import getitem, is_basic, setitem
from ir.functions.joining import concatenate, join, stack
from ir.functions.numeric import imag, real
from ir.functions.products import matmul
from ir.functions.reductions import all, any, max, mean, min, sum
from ir.functions.registry import FUNCTIONS, Unsupported
from ir.functions.scalars import as_dim, as_int, dim_of, needed, require, size
from ir.functions.shapes import (
    broadcast_to,
    expand_dims,
    matrix_transpose,
    moveaxis,
    ravel,
    reshape,
    reshaped,
    transpose,
)
from ir.functions.ufuncs import call_ufunc, has_ufunc, power_operator

__all__ = [
    "FUNCTIONS", "Unsupported", "all", "any", "apply", "apply_all", "arange", "array", "as_dim",
    "as_int", "broadcast_shapes", "broadcast_to", "call_ufunc", "cast", "concatenate", "cond",
    "dim_of", "expand_dims", "for_loop", "full", "getitem", "has_ufunc", "imag", "is_basic", "join",
    "lift", "matmul", "matrix_transpose", "max", "mean", "min", "moveaxis", "needed", "ones",
    "ones_like", "power_operator", "ravel", "real", "require", "reshape", "reshaped", "result_type",
    "setitem", "size", "stack", "stretch", "sum", "transpose", "where", "while_loop", "zeros",
    "zeros_like",
]  # fmt: skip
