"""Scores, and the ratios drawn from them."""

import statistics
from dataclasses import dataclass

from benchmarks.race import LIMITS, PEERS, Score

RIVALS = {"NumPy": ("numpy",), "better peer": PEERS, "ORT": ("onnxruntime",), "limit": LIMITS}


@dataclass
class Row:
    family: str
    kernel: str
    size: str
    scores: dict[str, Score]

    def best(self, contestants):
        """The shortest time among these contestants' right answers, if there is one."""
        scores = [self.scores[name] for name in contestants if name in self.scores]
        return min((score.seconds for score in scores if not score.problem), default=None)

    def speedup(self, contestant, rivals):
        ours, theirs = self.best([contestant]), self.best(rivals)
        return theirs / ours if ours and theirs else None


def mean_speedup(rows, contestant, rivals):
    """The geometric mean, over the rows where both sides gave the right answer."""
    ratios = [ratio for row in rows if (ratio := row.speedup(contestant, rivals))]
    return statistics.geometric_mean(ratios) if ratios else None


def groups(rows):
    """The rows by family, by size, and all together."""
    grouped = {}
    for key in (lambda row: row.family, lambda row: f"all {row.size}", lambda row: "all"):
        for row in rows:
            grouped.setdefault(key(row), []).append(row)
    return grouped


def entered(rows, contestants):
    return [name for name in contestants if any(name in row.scores for row in rows)]


def problems(rows):
    return [
        f"{row.kernel} ({row.size}), {name} {score.problem}"
        for row in rows
        for name, score in row.scores.items()
        if score.problem
    ]
