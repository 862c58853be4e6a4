import numpy as np
import pytest

import tracer
from tests.tracer.transforms.test_gradients import X, close


def test_a_training_step_in_place():
    @tracer.jit
    def step(params):
        before = params["w"] * 2
        with tracer.GradientTape() as tape:
            tape.watch(params)
            loss = np.sum(params["w"] * 2 * before)
        params["w"] -= tape.gradient(loss, params)["w"]

    params = {"w": X.copy()}
    step(params)
    close(params["w"], -3 * X)


def test_nested_and_persistent_tapes_and_a_source_in_between():
    @tracer.jit
    def slopes(x):
        with tracer.GradientTape(persistent=True) as outer:
            outer.watch(x)
            with tracer.GradientTape() as inner:
                inner.watch(x)
                y = x * x
                z = y.copy()
                for i in range(len(x)):
                    z[i] *= x[i]
            first = inner.gradient(z, x)
        return first, outer.gradient(first, x), *outer.gradient(z, [y, x], output_gradients=x)

    close(slopes(X), [3 * X**2, 6 * X, X**2, 3 * X**3])


def spent(x):
    with tracer.GradientTape() as tape:
        tape.watch(x)
    return tape.gradient(x * x, x), tape.gradient(x, x)


def unwatched(x):
    return tracer.GradientTape().gradient(x * x, x)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (tracer.jit(spent), "(?s)already.*persistent=True"),
        (tracer.jit(unwatched), "not watched"),
        (spent, "only inside a traced function"),
    ],
)
def test_errors(function, message):
    with pytest.raises(tracer.TraceError, match=message):
        function(X)
