"""Lists that data reorders, picks from or replaces."""

import collections
import copy
import dataclasses
import heapq

import numpy as np
import pytest

import tracer
from tests.tracer.oracle import assert_same, noise, same_as_numpy, scenario

POINTS = [(noise(9, 3, seed=seed),) for seed in range(2)]
SIGNALS = [(noise(30, seed=seed),) for seed in range(2)]


def cost(point):
    return ((point - 1) ** 2).sum()


@dataclasses.dataclass
class Particle:
    place: np.ndarray
    cost: float


@same_as_numpy(*POINTS)
def test_a_simplex_is_sorted_at_each_step(points):
    simplex = [points[n] + 0 for n in (0, 1, 2, 3, 4, 5, 6)]
    for _ in range(40):
        simplex.sort(key=cost)
        reflected = 2 * np.mean(simplex[:-1], axis=0) - simplex[-1]
        if cost(reflected) < cost(simplex[-2]):
            simplex[-1] = reflected
        else:
            simplex = [(point + simplex[0]) / 2 for point in simplex]
    return min(simplex, key=cost)


@same_as_numpy((noise(4), noise(4, seed=1)), rolled=False)
def test_a_write_to_a_sorted_item_reaches_the_array(x, y):
    while x.sum() < 30:
        for rank, array in enumerate(sorted([x, y], key=cost)):
            array += rank + 1


def test_sorted_objects_of_the_users_stay_themselves():
    def rank(particles):
        for _ in range(3):
            particles.sort(key=lambda particle: particle.cost)
            particles[0].cost += 0.5

    particles = [Particle(point, cost(point)) for point in noise(3, 2)]
    twins = [dataclasses.replace(particle) for particle in particles]
    twin_of = dict(zip(map(id, particles), twins))
    kept = list(particles)
    tracer.jit(rank, backend="numpy")(particles), rank(twins)
    assert sorted(map(id, particles)) == sorted(map(id, kept))
    assert [id(twin_of[id(x)]) for x in particles] == list(map(id, twins))
    assert [x.cost for x in particles] == [x.cost for x in twins]


@same_as_numpy(*POINTS, rolled=False)
def test_many_sorted_arrays_meet_in_one_call(points):
    rows = [points[n] + 0 for n in (0, 1, 2, 3, 4, 5, 6, 7)]
    return np.stack(sorted(sorted(rows, key=cost), key=lambda row: row[0] > 0))


@same_as_numpy((noise(4, 3), np.array([[0, 3], [1, 3], [2, 2], [1, 0]] * 3)))
def test_items_change_places_in_a_loop(points, swaps):
    rows = [points[n] * 2 for n in (0, 1, 2, 3)]
    for a, b in swaps:
        rows[a], rows[b] = rows[b], rows[a]
    return np.array(rows)


@same_as_numpy((noise(3, 3) / 4, noise(3)))
def test_a_carried_index_picks_from_a_list(matrix, x):
    modes, functions, mode = [matrix, matrix.T, -matrix], [np.sin, np.tanh, abs], 0
    while abs(x).sum() > 1e-3:
        x = modes[mode] @ x
        mode = int(x.argmax())
    for _ in range(300):
        x = functions[x.argmin()](x + 1)
    return x, mode


@same_as_numpy(*POINTS)
def test_a_heap_holds_arrays(points):
    heap = []
    for count, point in enumerate(points):
        heapq.heappush(heap, (-cost(point), count, point))
        if len(heap) > 4:
            heapq.heappop(heap)
    return np.array([entry[2] for entry in sorted(heap, key=lambda entry: entry[1])])


@same_as_numpy(*SIGNALS)
def test_a_branch_starts_a_list_afresh(x):
    replaced, cleared, means = [x[0]], [], []
    for value in x:
        replaced.append(value)
        cleared.append(value)
        if value > 0.8:
            means.append(np.mean(replaced) + len(cleared))
            replaced = []
            cleared.clear()
    return means


@same_as_numpy(*SIGNALS, (-noise(30),))
def test_an_early_return_gives_another_list(x):
    def positives():
        if x[0] < 0:
            return [], False
        return [value for value in x if value > 0], True

    return positives()


@pytest.mark.parametrize(
    "record",
    [
        lambda n, point: (n, point[0]),
        lambda n, point: [point[1].astype("f4"), 0.5],
        lambda n, point: (point, -point),
    ],
)
def test_a_list_of_records_becomes_an_array(record):
    def collect(points):
        return np.array([record(n, point) for n, point in enumerate(points) if point[2] > 0])

    assert_same(lambda: (collect, POINTS), "numpy")


@same_as_numpy(*SIGNALS)
def test_a_list_of_tuples_that_data_grew_is_sorted(x):
    peaks = [(value, n) for n, value in enumerate(x) if value > 0]
    return sorted(peaks), sorted(peaks, key=lambda peak: (peak[1] % 3, -peak[0]))


@same_as_numpy((noise(3), np.array(2)), (-noise(3), np.array(2)), (noise(3), np.array(0)))
def test_a_loop_returns_an_array_as_long_as_a_list(x, steps):
    items = [1.0]
    if x[0] > 0:
        items.append(0.5)
    for _ in range(steps):
        return np.array(items)
    return None


@same_as_numpy((noise(3), 1), (noise(3), 3), (noise(3), 0), rolled=False)
def test_a_number_decides_between_lists_of_two_lengths(x, count):
    items = [x[0], x[1]]
    if count < len(items):
        items = [x[2]]
    return sum(items)


@same_as_numpy(*((noise(3, 2, seed=seed), np.array(seed % 3)) for seed in range(6)))
def test_a_store_into_a_sorted_list_goes_to_its_position(points, position):
    rows = [points[n] + 0 for n in (0, 1, 2)]
    rows.sort(key=cost)
    rows[position] = points[0] * 9
    return np.array(rows)


@same_as_numpy(*SIGNALS)
def test_a_window_leaves_without_the_items_that_were_popped(signal):
    last, recent, history = collections.deque(maxlen=3), [], []
    for sample in signal:
        last.append(sample)
        recent.append((sample, sample > 0))
        if len(recent) > 4:
            recent.pop(0)
        history.append({"pair": collections.deque([sample, -sample], 2)})
    return last, last.maxlen, recent, history


@scenario
def test_a_window_is_stored_without_the_items_that_were_popped():
    recent = collections.deque([np.float64(0)], maxlen=3)

    def feed(signal):
        before = sum(recent)
        for sample in signal:
            recent.append(sample)
        return before

    return feed, SIGNALS * 2


@same_as_numpy(*SIGNALS)
def test_a_deque_keeps_its_limit(signal):
    twin = copy.deepcopy(window := collections.deque([signal[0]], 3))
    for sample in signal:
        twin.append(sample)
        try:
            window.insert(1, sample)
        except IndexError:
            window.clear()
    return window, twin


@same_as_numpy(*SIGNALS)
def test_records_with_empty_parts_all_leave(signal):
    return [(v, (), [], {}) for v in signal if v > 0]


@scenario
def test_a_record_holds_the_users_own_object():
    owner = Particle(noise(2), 1.0)
    tagged = lambda signal: [((owner,), v) for v in signal if v > 0]  # noqa: E731
    assert type(tracer.jit(tagged)(noise(30))[0][0][0]) is Particle
    return tagged, SIGNALS


@same_as_numpy(*SIGNALS)
def test_large_integers_beside_floats_are_sorted_exactly(signal):
    return sorted((2**60 + int(3 * v), -v) for v in signal)


@same_as_numpy(*SIGNALS)
def test_a_list_is_formatted_as_a_list(signal):
    return f"{[float(v) for v in signal if v > 1]}"


@same_as_numpy(*SIGNALS)
def test_a_branch_picks_the_list_or_object_that_is_changed(signal):
    above, below = [], []
    low, middle, high = (Particle(np.zeros(2), 0.0) for _ in "lmh")
    for v in signal:
        (above if v > 0 else below).append(v)
        if v > 1:
            picked = high
        elif v > 0:
            picked = middle
        else:
            picked = low
        picked.cost += 1
    return above, below, low, middle, high
