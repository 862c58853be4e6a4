"""Ordinary NumPy kernels, raced as they are in tracer against ports to Numba and JAX."""

import jax

jax.config.update("jax_enable_x64", True)  # Else JAX would quietly narrow float64 to float32.
jax.config.update("jax_platforms", "cpu")
