"""Times the value and gradient of each workload, once the answers are found to agree."""

import statistics
import sys
import time
from functools import partial

import autograd
import autograd.numpy
import jax
import numpy as np

import tracer
from benchmarks.gradients.workloads import IN_PLACE, PURE

SECONDS = 0.5


def best_time(call):
    call()
    times, end = [], time.perf_counter() + SECONDS
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def looped(function, _):
    """autograd has no vmap."""
    return lambda params, *rows: [function(params, *row) for row in zip(*rows)]


def measure(workload):
    """Seconds for each contestant."""

    def for_rows(vmap, function):
        return vmap(function, (None, 0, 0)) if workload.per_example else function

    args, on_device = workload.args, jax.device_put(workload.args)
    ours = for_rows(tracer.vmap, tracer.value_and_grad(workload.plain))
    theirs = jax.jit(for_rows(jax.vmap, jax.value_and_grad(workload.jax)))
    pairs = zip(*map(jax.tree.leaves, (ours(*args), theirs(*on_device))), strict=True)
    for got, expected in pairs:
        share = np.finfo(got.dtype).eps ** 0.5
        np.testing.assert_allclose(got, expected, share, share * np.abs(expected).max())
    calls = {
        "tracer": partial(ours, *args),
        "function": partial(tracer.jit(for_rows(tracer.vmap, workload.plain)), *args),
        "jax": lambda: jax.block_until_ready(theirs(*on_device)),
    }
    if workload.portable:
        gradient = autograd.value_and_grad(partial(workload.portable, autograd.numpy))
        calls["autograd"] = partial(for_rows(looped, gradient), *args)
    return {name: best_time(call) for name, call in calls.items()}


def main(names):
    jax.config.update("jax_enable_x64", True)
    print("| Workload | Gradient, ms | Over its function | JAX over ours | autograd over ours |")
    print("|---|---|---|---|---|")
    costs = []
    for title, group in (("pure", PURE), ("in place", IN_PLACE)):
        speedups = {"jax": [], "autograd": []}
        for name in (name for name in group if name in names or not names):
            seconds = measure(group[name])
            ours = seconds["tracer"]
            costs.append(ours / seconds["function"])
            for rival in speedups.keys() & seconds.keys():
                speedups[rival].append(seconds[rival] / ours)
            cells = (f"{found[-1]:.2f}" if found else "" for found in speedups.values())
            print(
                f"| {name} | {ours * 1e3:.3f} | {costs[-1]:.2f} | {' | '.join(cells)} |", flush=True
            )
        means = (f"{statistics.geometric_mean(x):.2f}" if x else "" for x in speedups.values())
        print(f"| **geometric mean, {title}** | | | {' | '.join(means)} |")
    print(f"\nThe median gradient costs {statistics.median(costs):.2f} times its function.")


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - PURE.keys() - IN_PLACE.keys():
        sys.exit(f"no workload is called {', '.join(sorted(unknown))}")
    main(sys.argv[1:])
