"""Walks down trees of Python objects, where data picks the way."""

import dataclasses

import numpy as np
import pytest

import tracer
from tests.tracer.oracle import BACKENDS, assert_same, noise, scenario, unrolled_ranges

ROWS = [(noise(40, 4, seed=seed),) for seed in range(2)]


@dataclasses.dataclass
class Node:
    feature: int | None = None
    threshold: float | None = None
    left: "Node | None" = None
    right: "Node | None" = None
    value: float | None = None
    visits: int = 0


def grown(depth):
    """Its leaves are at every depth."""
    rng = np.random.default_rng(depth)

    def grow(levels):
        if levels <= 0:
            return Node(value=rng.normal())
        return Node(int(rng.integers(4)), rng.normal(), grow(levels - 1), grow(levels - 2))

    return grow(depth)


def as_dicts(node):
    return node and {**vars(node), "left": as_dicts(node.left), "right": as_dicts(node.right)}


def as_tuples(node):
    if node.left is None:
        return node.value
    return node.feature, node.threshold, as_tuples(node.left), as_tuples(node.right)


def as_lists_of_children(node):
    if node.left is None:
        return node.value
    children = [as_lists_of_children(child) for child in (node.left, node.right)]
    return {"test": (node.feature, node.threshold), "children": children}


def by_while(x, node):
    while node.left:
        node = node.left if x[node.feature] <= node.threshold else node.right
    return node.value


def by_for(x, node):
    for _ in range(100):
        if node.value is not None:
            return node.value
        node = node.left if x[node.feature] <= node.threshold else node.right


def by_recursion(x, node):
    if node.value is not None:
        return node.value
    child = node.right
    if x[node.feature] <= node.threshold:
        child = node.left
    return by_recursion(x, child)


def past_the_leaf(x, node):
    depth = 0
    while node is not None:
        node, depth = (node.right if x[depth % 4] > 0 else node.left), depth + 1
    return depth


def through_dicts(x, node):
    while node["value"] is None:
        node = node["left" if x[node["feature"]] <= node["threshold"] else "right"]
    return node["value"]


def through_tuples(x, node):
    while isinstance(node, tuple):
        feature, threshold, left, right = node
        node = left if x[feature] <= threshold else right
    return node


def through_lists(x, node):
    if not isinstance(node, dict):
        return node
    feature, threshold = node["test"]
    return through_lists(x, node["children"][int(x[feature] > threshold)])


WALKS = {
    **dict.fromkeys([by_while, by_for, by_recursion, past_the_leaf], lambda node: node),
    through_dicts: as_dicts,
    through_tuples: as_tuples,
    through_lists: as_lists_of_children,
}


def predictor(walk, depth):
    root = WALKS[walk](grown(depth))
    return lambda rows: np.array([walk(x, root) for x in rows])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("walk", WALKS)
def test_the_loop_over_rows_stays_a_loop(walk, backend):
    assert not unrolled_ranges(assert_same(lambda: (predictor(walk, 5), ROWS), backend))


@pytest.mark.parametrize("walk", WALKS)
def test_the_code_grows_as_the_tree_does(walk):
    programs = (tracer.trace(predictor(walk, depth), *ROWS[0]) for depth in (5, 8))
    small, large = (len(list(program.function.walk())) for program in programs)
    assert large < 5 * small  # They have 12 and 54 forks.


@scenario
def test_a_walk_may_write_to_the_nodes():
    root = grown(3)

    def count(rows):
        for x in rows:
            node = root
            while node.left:
                node = node.left if x[node.feature] <= node.threshold else node.right
                node.visits += 1
        return root.left.visits, root.right.visits, root.left.left.right.visits

    return count, ROWS


@scenario
def test_a_tree_that_changes_between_calls_is_followed():
    root = grown(3)

    def regrown():
        root.left, root.right = root.right, grown(2)
        root.threshold = 0.5
        return ROWS[0]

    return (lambda rows: np.array([by_while(x, root) for x in rows])), [ROWS[0], regrown, regrown]


@scenario
def test_a_walk_that_comes_back_is_a_loop():
    states = [Node(threshold=n / 4, value=float(n)) for n in range(3)]
    for n, state in enumerate(states):
        state.left, state.right = states[n - 1], states[0]

    def run(signal):
        state, total = states[0], 0.0
        for sample in signal:
            state = state.left if sample < state.threshold else state.right
            total += state.value
        return total

    return run, [(noise(500, seed=seed),) for seed in range(2)]
