"""The gradients of the realistic programs, against central differences."""

import pytest

import tracer
from tests.test_programs import CASES

NOT_CHECKED = {
    "has no floats on one side": """
        edit_distance knapsack pagerank biquad knn_predict transformer_cache generate mandelbrot
        thin_edges equalise label_regions kaplan_meier""",
    "keeps state or draws": "kalman_filter particle_filter nlms adam train_epoch",
    "gives infinities or NaN": "floyd_warshall volatility_smile",
    "is tried where an exact zero takes another branch": "integrate_gyro dijkstra",
    "calls out to SciPy": "unscented_update ols_summary",
}
QUICK = {"lu_solve", "conjugate_gradient", "csr_matvec", "lasso"}
NAMES = sorted(CASES.keys() - set(" ".join(NOT_CHECKED.values()).split()))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in NAMES]
)
def test_gradient(name):
    function, calls = CASES[name]()
    tracer.check_gradients(function, *calls[0]())
