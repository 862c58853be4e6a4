"""Race tracer, NumPy, Numba and JAX, and check every answer against NumPy's."""

import argparse
import sys
from pathlib import Path

from tqdm import tqdm

from benchmarks.chart import COLOURS, save_chart
from benchmarks.kernel import SIZES
from benchmarks.kernels import FAMILY_OF, HEADLINE
from benchmarks.race import CONTESTANTS
from benchmarks.report import report
from benchmarks.results import Row, mean_speedup, problems
from benchmarks.worker import race_all


def parse_arguments():
    names = [*dict.fromkeys(FAMILY_OF.values()), *FAMILY_OF]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    kernels = parser.add_mutually_exclusive_group()
    kernels.add_argument(
        "--only", nargs="+", choices=names, metavar="NAME", help="families or kernels: %(choices)s"
    )
    kernels.add_argument(
        "--headline", action="store_true", help="five array kernels at the large size, and MiniLM"
    )
    for flag, choices in (("--sizes", SIZES), ("--contestants", CONTESTANTS)):
        parser.add_argument(
            flag, nargs="+", choices=choices, default=choices, metavar="NAME", help="%(choices)s"
        )
    parser.add_argument(
        "--output",
        type=Path,
        default="build/benchmarks",
        metavar="FOLDER",
        help="for results.md and chart.png (default: %(default)s)",
    )
    return parser.parse_args()


def chosen_cases(options):
    cases = HEADLINE if options.headline else [(n, size) for n in FAMILY_OF for size in SIZES]
    return [
        (name, size)
        for name, size in cases
        if size in options.sizes and (not options.only or {name, FAMILY_OF[name]} & {*options.only})
    ]


def main():
    options = parse_arguments()
    options.output.mkdir(parents=True, exist_ok=True)
    cases = chosen_cases(options)
    scores = race_all(cases, options.contestants)
    rows = []
    with tqdm(cases, unit="race", leave=False) as progress:
        for name, size in progress:
            progress.set_description(f"{name} ({size})")
            rows.append(Row(FAMILY_OF[name], name, size, next(scores)))
    scores.close()

    text = report(rows)
    print(text)
    (options.output / "results.md").write_text(text, encoding="utf-8")
    if any(mean_speedup(rows, name, ["numpy"]) for name in COLOURS):
        save_chart(rows, options.output / "chart.png")
    print(f"Saved in {options.output}")
    return 1 if problems(rows) else 0


if __name__ == "__main__":
    sys.exit(main())
