"""Finding the layers of networks in plain NumPy, for formats that have kernels for them.

Each becomes a composite with a standard body. That may round differently from what the user wrote,
and treat NaN differently, so only export runs this pass.
"""

from ir.graph import Function
from passes.recognition.activations import RULES
from passes.recognition.convolutions import find_convolutions
from passes.recognition.padding import find_padding
from passes.recognition.unrolling import unroll_kernel_loops
from passes.rewriting import rewrite


def recognise(function: Function) -> Function:
    """`function` has no calls or composites left in it."""
    return rewrite(find_convolutions(unroll_kernel_loops(find_padding(function))), RULES)
