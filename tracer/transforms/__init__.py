"""Derivatives and batching of the user's functions.

Inside a trace, a transform traces its function as a region, runs a pass, and emits the result.
Outside a trace, it is `jit` of the same.
"""

from tracer.transforms.checking import check_gradients
from tracer.transforms.gradients import grad, jvp, value_and_grad, vjp
from tracer.transforms.jacobians import hessian, jacobian
from tracer.transforms.overrides import checkpoint, custom_gradient, stop_gradient
from tracer.transforms.tape import GradientTape
from tracer.transforms.vectorising import vmap

__all__ = [
    "GradientTape",
    "check_gradients", "checkpoint", "custom_gradient", "grad", "hessian", "jacobian", "jvp",
    "stop_gradient", "value_and_grad", "vjp", "vmap",
]  # fmt: skip
