"""A kernel: one NumPy function, its inputs at two sizes, and each contestant's version of it."""

import inspect
from functools import partial
from types import FunctionType

import jax
import jax.numpy as jnp
import numba
import numpy as np

import tracer

SIZES = ("small", "large")
BLOCKS = numba.config.NUMBA_NUM_THREADS  # For ports that split the work themselves.

njit = partial(numba.njit, fastmath=True, error_model="numpy")


class Kernel:
    """`inputs(rng, *size)` makes the arguments; `writes` names those that the function changes.

    A port takes the arguments and builds a function of them, so each race compiles afresh.
    A contestant with several ports is credited with the fastest.
    """

    def __init__(self, function, inputs, small, large, writes=(), memory_bound=False, name=None):
        self.name = name or function.__name__
        self.function = function
        self.inputs = inputs
        self.sizes = dict(zip(SIZES, (small, large)))
        self.written = [list(inspect.signature(function).parameters).index(w) for w in writes]
        self.memory_bound = memory_bound
        self.ports = {
            "tracer": [lambda *args: tracer.jit(function)],
            "numpy": [lambda *args: function],
        }

    def arguments(self, size):
        return self.inputs(np.random.default_rng(0), *self.sizes[size])

    def port(self, contestant):
        return self.ports.setdefault(contestant, []).append

    def numba(self, function, parallel=False):
        self.port("numba")(lambda *args: njit(parallel=parallel)(function))

    def numba_parallel(self, function):
        """Race it with and without threads, which lose on small arrays."""
        self.numba(function)
        self.numba(function, parallel=True)

    def jax(self, function):
        """A JAX port returns its results, then the new values of the written arguments."""

        @self.port("jax")
        def build(*args):
            static = [i for i, arg in enumerate(args) if isinstance(arg, int)]
            return jax.jit(function, static_argnums=static, donate_argnums=self.written)

    def jax_as_written(self):
        self.jax(on_jax(self.function))

    def jax_with_draws(self, draw):
        """JAX cannot follow NumPy's random stream, so `draw` makes its inputs, on the clock."""

        def register(function):
            @self.port("jax")
            def build(*args):
                compiled = jax.jit(function)
                return lambda *args: compiled(*draw(*args))

        return register

    def blas(self, function):
        """The bare products, as a limit."""
        self.port("blas")(lambda *args: function)


def kernel(inputs, **options):
    return partial(Kernel, inputs=inputs, **options)


def on_jax(function):
    """The same source, with `np` and `erf` taken from JAX, in its module's helpers too."""
    scope = function.__globals__ | {"np": jnp, "erf": jax.scipy.special.erf}
    for name, value in function.__globals__.items():
        if getattr(value, "__globals__", None) is function.__globals__:
            scope[name] = FunctionType(value.__code__, scope)
    return FunctionType(function.__code__, scope)
