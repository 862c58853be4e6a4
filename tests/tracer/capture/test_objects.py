"""What a function captures is never stale, and what it stores is stored."""

import collections
import contextlib
import copy
import dataclasses
import enum
import functools
import os
import sys
import types

import attrs
import numpy as np

import tracer
from tests.tracer.oracle import noise, ramp, refusal, same_as_numpy, scenario, traces

V = (noise(3),)
CALLS = 0
Pair = collections.namedtuple("Pair", "first second")


class Base:
    made = 0

    def __init__(self):
        type(self).made += 1
        self.__secret = 2.0

    def scaled(self, x):
        return x * self.__secret


class Optimiser(Base):
    def __init__(self):
        super().__init__()
        self.t, self.rate, self.m, self.w, self.history = 0, 0.1, None, ramp(3), []

    @property
    def correction(self):
        return np.array([1 - 0.9**self.t])

    def __call__(self, g):
        self.t += 1
        self.m = g if self.m is None else 0.9 * self.m + g
        if g[0] > 0:
            self.w -= self.rate * super().scaled(self.m) / self.correction
        self.history.append(float(g.sum()))
        return self.w


@same_as_numpy((Optimiser(), noise(3)), (Optimiser(), -noise(3)))
def test_state_on_an_argument(optimiser, g):
    for _ in range(3):
        optimiser(g)


def test_state_needs_no_new_trace():
    plain, compiled = Optimiser(), Optimiser()
    step = tracer.jit(compiled)
    for seed in range(8):
        plain.rate = compiled.rate = 0.1 / (seed + 1)
        np.testing.assert_allclose(step(noise(3, seed=seed)), plain(noise(3, seed=seed)))
    assert (compiled.t, compiled.history) == (8, plain.history)
    assert step(noise(3)) is compiled.w
    assert traces(step) == 2  # With `m` as None, and as an array.


@scenario
def test_captured_values_are_never_stale():
    config = types.SimpleNamespace(mode="add", weights=[ramp(3)], table={"bias": 1.0})
    helper = np.sin

    def f(x):
        y = x + config.weights[0] if config.mode == "add" else x * sum(config.weights)
        return helper(y) + config.table.get("bias", 0) + config.table.get("extra", 0)

    def rebind():
        nonlocal helper
        helper = lambda y: y * 2  # noqa: E731

    changes = [
        lambda: None,
        lambda: config.weights[0].fill(5),
        lambda: setattr(config, "mode", "multiply"),
        lambda: config.weights.append(noise(3)),
        lambda: config.table.update(bias=2.0),
        lambda: config.table.update(extra=ramp(3)),
        lambda: config.table.pop("bias"),
        rebind,
    ]
    return f, [lambda change=change: (change(), ramp(3))[1:] for change in changes]


@scenario
def test_a_replaced_method_is_seen():
    class Model:
        def act(self, x):
            return x + 1

    model = Model()
    changes = [
        lambda: None,
        lambda: setattr(Model, "act", lambda self, x: x + 2),
        lambda: setattr(model, "act", lambda x: x + 3),
    ]
    return lambda x: model.act(x), [lambda c=c: (c(), ramp(3))[1:] for c in changes]


def test_stores_to_globals_closures_and_classes(monkeypatch):
    monkeypatch.setattr(sys.modules[__name__], "CALLS", 0)
    monkeypatch.setattr(Base, "made", 0)
    total = 0.0

    @tracer.jit
    def f(x):
        global CALLS
        nonlocal total
        CALLS += 1
        total += Base().scaled(x[0])

    for _ in range(5):
        f(ramp(2))
    assert (CALLS, total, Base.made) == (5, 10.0, 5)
    assert traces(f) <= 2


def test_tracing_has_no_effects():
    optimiser = Optimiser()
    tracer.jit(optimiser).explain(ramp(3))
    assert (optimiser.t, optimiser.m, optimiser.history) == (0, None, [])
    np.testing.assert_array_equal(optimiser.w, ramp(3))


@scenario
def test_two_names_for_one_object():
    def f(a, b):
        a["x"] = a["x"] + 1
        return b["x"] * 1

    apart = lambda: ({"x": ramp(2)}, {"x": ramp(2)})  # noqa: E731
    return f, [apart, lambda: ({"x": ramp(2)},) * 2, apart]


@dataclasses.dataclass(frozen=True)
class Body:
    position: np.ndarray
    mass: float = 2.0

    def __add__(self, step):
        return Body(self.position + np.array([step, 0, 0]), self.mass)


@attrs.frozen
class Spring:
    stiffness: np.ndarray

    @functools.cached_property
    def softness(self):
        return 1 / self.stiffness


@same_as_numpy((Body(noise(3)), Pair(ramp(2), [Spring(ramp(3))])))
def test_containers_in_and_out(body, pair):
    for v in pair.first:
        body += v
    heavier = dataclasses.replace(body, mass=body.mass * 2)
    return {"a": heavier, "b": Pair(Spring(body.position), pair.second[0].stiffness * 2)}


@same_as_numpy(({"w": [ramp(2)]},))
def test_copies(params):
    other = copy.deepcopy(params)
    other["w"][0] += 1
    copy.copy(params)["w"].append(3.0)
    return other


@same_as_numpy(*(([ramp(2), ramp(2), ramp(3)], noise(3, seed=seed)) for seed in range(4)))
def test_data_picks_from_a_list_of_objects(arms, scores):
    best = scores.argmax()
    arms[best] += 1
    arms[best - 1] = scores * 2
    return ("a", "b", "c")[best], (np.sin, np.cos, abs)[best](scores)


@tracer.jit
def doubled(x):
    return np.array([x[0] * 2, x[1]]) if x[0] > 0 else x[:2] * 1


def shifted(x, by):
    return np.array([x[0] + by]) if x[0] > 0 else x[:1] * 1


@same_as_numpy(V, (-noise(3),))
def test_callees_are_followed(x):
    through_map = list(map(functools.partial(shifted, by=1), [x, -x]))
    folded = functools.reduce(lambda a, b: a if a > b else b, x)
    return through_map, doubled(x), folded, list(map(float, x))


@scenario
def test_a_ring_buffer_on_self():
    class Smoother:
        def __init__(self):
            self.window = collections.deque(maxlen=2)

        def step(self, x):
            self.window.append(x.copy())
            return np.mean(self.window, axis=0)

    return Smoother().step, [(noise(2, seed=seed),) for seed in range(5)]


@same_as_numpy((list(noise(40).tolist()),), (list(noise(40, seed=1).tolist()),))
def test_a_long_list_of_numbers(xs):
    return sum(xs), np.array(xs)[::2], xs[3]


def test_a_captured_iterator_is_refused():
    stream = {"items": iter([1.0])}

    def f(x):
        return x * next(stream["items"])  # here

    assert "iterator" in refusal(f, ramp(2))


@scenario
def test_the_standard_decorators_hide_nothing():
    settings, log = {"gain": 1.0}, []

    @contextlib.contextmanager
    def doubled_gain():
        settings["gain"] *= 2
        yield
        log.append(settings["gain"])

    @functools.singledispatch
    def scaled(x):
        return x * settings["gain"]

    @functools.cache
    def totals(n):
        return np.zeros(n)

    class Mode(enum.Enum):
        LOUD = 1

        @property
        def gain(self):
            return settings["gain"]

    def f(x, i):
        with doubled_gain(), contextlib.suppress(IndexError):
            total = totals(3)
            total += scaled(x) * Mode.LOUD.gain
            x[i] = 0
        return total.copy(), log[:]

    return f, [(ramp(3), 1), (ramp(3), 5), (ramp(3), 2)]


def test_the_environment_is_guarded(monkeypatch):
    f = tracer.jit(lambda x: x * float(os.environ.get("GAIN", "1")), backend="numpy")
    assert f(1.0) == 1
    monkeypatch.setenv("GAIN", "3")
    assert f(1.0) == 3


@same_as_numpy(V, (-noise(3),))
def test_a_placeholder_shows_only_what_numpy_has(x):
    bits = x.view(np.int64).copy()
    return bits, hasattr(x[0], "value"), {0: "no", 1: "yes"}[int(x[0] > 0)]


def test_a_history_that_is_read_settles_on_one_trace():
    history = []

    @tracer.jit
    def f(x):
        history.append(x.sum())
        return np.mean(history[-3:])

    assert [f(ramp(1) * n) for n in range(12)][2:] == list(range(1, 11))
    assert traces(f) <= 4


@attrs.define
class Gauge:
    level: float = attrs.field(converter=abs)
    limit: int = attrs.field(default=1, validator=attrs.validators.instance_of(int))
    note: str = ""


def test_an_assignment_that_attrs_would_convert_is_refused():
    def assign(gauge, x):
        gauge.limit, gauge.note = 2, "set"
        gauge.level = x[1]  # here

    assert "would convert Gauge.level" in refusal(assign, Gauge(1.0), *V)


class Meter:
    def __init__(self):
        self.total, self.spare, self.deleted = 5.0, 1.0, []

    @property
    def reading(self):
        return self.total

    @reading.deleter
    def reading(self):
        self.total = 0.0

    def __delattr__(self, name):
        self.deleted.append(name)
        super().__delattr__(name)

    def __getstate__(self):
        return {**vars(self), "total": 0.0}


@same_as_numpy(())
def test_del_follows_the_class():
    meter = Meter()
    del meter.reading, meter.spare
    return meter.total, meter.deleted, hasattr(meter, "spare")


def test_a_copy_that_the_class_would_change_is_refused():
    assert "__getstate__" in refusal(lambda meter: copy.copy(meter).total, Meter())  # here


class Left:
    def __mul__(self, other):
        return NotImplemented

    def __add__(self, other):
        return 1


class Right:
    def __rmul__(self, other):
        return 2


class Heir(Left):
    def __radd__(self, other):
        return 3


@same_as_numpy(())
def test_an_operator_asks_the_object_on_its_right():
    product = Left()
    product *= Right()
    return Left() * Right(), product, Left() + Right(), Left() + Heir(), Heir() + Left()


def test_an_object_as_an_index_is_refused():
    assert "a Right cannot be compiled" in refusal(lambda x: x[Right()], *V)  # here


class Wrapped:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values

    def __rmul__(self, other):
        return "asked"


class Outranking(Wrapped):
    __array_priority__ = 1


class Declining(Wrapped):
    __array_ufunc__ = None


@same_as_numpy(V)
def test_an_array_asks_an_object_only_if_its_class_says_so(x):
    wrapped = Wrapped(x + 1)
    np.asarray(wrapped)[0] = 7
    x *= wrapped
    return x * wrapped, x[0] * wrapped, wrapped + x, x * Outranking(x), x * Declining(x)


class Scaled:
    def __rmul__(self, other):
        return other * np.ones(2, "f4"), type(other) is float


@same_as_numpy(V)
def test_a_scalar_hands_an_object_a_python_number(x):
    return x[0] * Scaled()


class Triple(Scaled):
    def __init__(self, *items):
        self.items = items

    def __len__(self):
        return 3

    def __getitem__(self, index):
        return self.items[index]


@same_as_numpy(V)
def test_an_object_with_items_is_an_array_to_numpy(x):
    triple = Triple(x[0], 1.0, x[1])
    return x[2] * triple, x + triple, np.array(triple), np.sqrt(2.0) * triple


@same_as_numpy(V)
def test_a_known_scalar_does_likewise(x):
    return np.sqrt(2.0) * Scaled(), np.float32(2) * Wrapped(x), np.float64(2) * Outranking(x)


def test_an_array_of_objects_is_refused():
    assert "Right" in refusal(lambda x: x * Right(), *V)  # here


@scenario
def test_a_bound_method_of_a_container_sees_it_change():
    table, items = {"a": 1.0}, [1.0]
    look_up, item = table.get, items.__getitem__

    def changed():
        table["a"], items[0] = 2.0, 3.0
        return V

    return lambda x: x * look_up("a") + item(0), [V, changed]


class Settings(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


class Layers(list):
    gain = 1


class Fit(tuple):
    pass


@scenario
def test_a_container_may_have_attributes_of_its_own():
    settings, layers, fit = Settings(rate=1.0), Layers([1.0]), Fit([2.0])
    fit.error = 0.5

    def changed():
        settings.rate, layers.gain, fit.error = 2.0, 3, 0.25
        return V

    return lambda x: x * settings.rate * layers.gain + fit[0] * fit.error, [V, changed]
