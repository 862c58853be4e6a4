"""A bar chart of the speed-ups over NumPy."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.results import entered, groups, mean_speedup

COLOURS = {"tracer": "#d1495b", "numba": "#00798c", "jax": "#edae49"}
MOST_BARS = 12


def save_chart(rows, path):
    """A group of bars for each row, or for each family when the rows are many."""
    if len(rows) > MOST_BARS:
        bars = groups(rows)
    else:
        bars = {f"{row.kernel} ({row.size})": [row] for row in rows} | {"all": rows}
    names = entered(rows, COLOURS)
    figure = Figure(figsize=(8, 1.2 + 0.5 * len(bars)), layout="constrained")
    axes = figure.subplots()
    for i, name in enumerate(names):
        height = 0.8 / len(names)
        ratios = np.array([mean_speedup(group, name, ["numpy"]) for group in bars.values()], float)
        places = np.arange(len(bars)) - 0.4 + (i + 0.5) * height
        drawn = axes.barh(places, ratios - 1, height, left=1, color=COLOURS[name], label=name)
        axes.bar_label(drawn, [f"{ratio:.1f}" for ratio in ratios], padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("times as fast as NumPy (geometric mean)")
    axes.set_yticks(range(len(bars)), bars)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=len(names), frameon=False)
    figure.savefig(path, dpi=150)
