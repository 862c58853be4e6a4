"""The kernels, one module a family. Each NumPy function is followed by its ports."""

from benchmarks.kernel import SIZES, Kernel
from benchmarks.kernels import (
    complex_and_nbody,
    elementwise,
    factorisations,
    irregular,
    minilm,
    monte_carlo,
    neural_networks,
    products,
    reductions,
    scalar_loops,
    small_arrays,
    stencils,
)

_MODULES = {
    "elementwise": [elementwise],
    "reductions": [reductions],
    "stencils": [stencils],
    "factorisations": [factorisations],
    "products": [products],
    "scalar_loops": [scalar_loops],
    "irregular": [irregular],
    "complex_and_nbody": [complex_and_nbody],
    "small_arrays": [small_arrays],
    "monte_carlo": [monte_carlo],
    "neural_networks": [neural_networks, minilm],
}
_FOUND = [
    (family, value)
    for family, modules in _MODULES.items()
    for module in modules
    for value in vars(module).values()
    if isinstance(value, Kernel)
]

KERNELS = {kernel.name: kernel for _, kernel in _FOUND}
FAMILY_OF = {kernel.name: family for family, kernel in _FOUND}
HEADLINE = [
    (name, "large")
    for name in ("gelu", "softmax", "layer_norm", "five_point_stencil", "pairwise_distances")
] + [("minilm", size) for size in SIZES]
