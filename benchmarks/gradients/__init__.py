"""Gradients against jitted JAX and autograd: `python -m benchmarks.gradients [name ...]`."""
