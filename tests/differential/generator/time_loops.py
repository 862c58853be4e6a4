"""Loops that take the same step on whole arrays again and again."""

import functools

from tests.differential.generator.accesses import part, whole
from tests.differential.generator.expressions import condition, converted, expression, masked
from tests.differential.generator.loops import Nest, fields, has_room, over_time
from tests.differential.generator.scope import Term
from tests.differential.generator.statements import (
    assignment,
    block,
    maker,
    nested,
    rebound,
    statement,
    swap,
)

_ASIDES = [
    *["{a}[{t} % {n}] = {b}[1]", "{a}[{t}:] = {b}[{t}:]", "{a}[{n} // 2] *= {b}[{t} % 2]"],
    *["{a}[::2] = {b}[::2]", "{a}[1::2] += {b}[:-1:2]", "{a}[:3] = {b}[-3:]", "{a}[2:] = {b}[:-2]"],
    *["{a}[...] = np.roll({b}, 1, {axis})", "{a}[...] = np.flip({b}, {axis})"],
    *["{a}[...] = {b}[..., {p}]", "{a}[..., {p}] = {b}", "{a}[..., 1:] += {b}[..., :1]"],
    *["{a} -= {b}.max({axis}, keepdims=True)", "{a}[...] = np.minimum.accumulate({b}, {axis})"],
    "{a}[1:-1] += {b}[2:].min({axis}, keepdims=True)",
]
_MASKED_ASIDES = [
    "{a}[1:] = np.where({b}[1:] == {b}[:-1], {a}[1:], {b}[1:])",
    "{a}[{b} != {a}] = {t} % 2",
]


@statement(11)
def stencil(scope, shape):
    """Arrays that are written from shifted parts of themselves and of each other."""
    shape = tuple(max(length, 4) for length in shape)
    arrays, lines = fields(scope, shape, scope.pick(1, 1, 2, 2, 3))
    with Nest(scope, arrays) as nest:
        time, body = nest.loop(*over_time(scope, shape)), []
        for array in arrays[: scope.pick(1, len(arrays))]:
            rim = scope.pick(2, 2, 2, 1, 4)
            inside = tuple(max(n - scope.pick(rim, rim, rim, rim, 0), 1) for n in shape)
            middle = (f"{(n - m) // 2 or ''}:{(m - n) // 2 or ''}" for n, m in zip(shape, inside))
            text = f"{array.name}[{', '.join(middle)}]" if scope.chance(0.7) else None
            blend = functools.partial(_blend, scope, arrays, inside)
            if scope.chance(0.25):
                body.append(_temporary(scope, array, inside, blend))
                blend = functools.partial(_blend, scope, [*arrays, scope.variables[-1]], inside)
            step = [assignment(scope, _shifted(scope, array, inside), blend, text)]
            if text and scope.chance(0.25):
                step = _into_a_copy(scope, array, scope.dice.choice(arrays), *step)
            body += step
            while scope.chance(0.25):
                body.insert(scope.dice.randint(0, len(body)), _border(scope, array))
            if scope.chance(0.3):
                body.insert(scope.dice.randint(0, len(body)), _aside(scope, array, arrays, time))
        body += swap(scope, shape) if scope.chance(0.5) else []
        body += block(scope, 1, shape) if scope.unusual() else []
    return [*lines, *nest.around(body)]


def _temporary(scope, array, shape, blend):
    value = converted(blend(array.kind, array.exact), array.dtype)
    variable = scope.declare("v", array.dtype, shape, exact=array.exact, writable=False)
    return f"{variable.name} = {value}"


def _into_a_copy(scope, array, old, line):
    """As in a leapfrog step, which keeps the field of the step before."""
    new = scope.name("v")
    scope.rebound.update((array.name, old.name))
    last = f"{old.name}, {array.name} = {array.name}, {new}"
    return [f"{new} = {array.name}.copy()", line.replace(array.name, new, 1), last]


def _border(scope, array):
    """A boundary condition: a source, a reflection, or a periodic one."""
    axis = scope.dice.randrange(len(array.shape))
    edge, source = scope.pick((0, 1), (-1, -2), (0, -2), (1, 0), (array.shape[axis] // 2, 0))
    target, copied = (f"{array.name}[{':, ' * axis}{position}]" for position in (edge, source))
    if scope.chance(0.5):
        return f"{target} = {copied}"
    rest = scope.pick((), array.shape[:axis] + array.shape[axis + 1 :])
    return assignment(scope, whole(array), maker(scope, rest), target)


def _aside(scope, array, arrays, time):
    """Something else that a step does to a whole field, which may or may not keep to its rows."""
    patterns = _ASIDES[: None if array.kind in "if" else -3]
    pattern = scope.dice.choice(patterns + _MASKED_ASIDES * array.exact)
    rows, other = array.shape[0], scope.dice.choice(arrays).name
    table = scope.indices(array.shape[-1:], 0, array.shape[-1] - 1).name if "{p}" in pattern else ""
    axis = scope.pick(-1, -1, 0)
    return pattern.format(a=array.name, b=other, t=time, n=rows, p=table, axis=axis)


def _shifted(scope, array, shape):
    return part(scope, array, shape, tuple(range(len(shape))))


def _blend(scope, arrays, shape, kind, exact):
    """Mostly a sum of neighbours, which stays finite over many steps."""
    if kind not in "if" or scope.chance(0.15):
        return expression(scope, kind, shape, exact)
    first, *others = (
        _shifted(scope, scope.dice.choice(arrays), shape) for _ in range(scope.dice.randint(1, 5))
    )
    text = first.text + "".join(f" {scope.pick(*'++-')} {x.text}" for x in others)
    return Term(f"{scope.pick(0.25, 0.125)} * " * (kind == "f") + f"({text})", first.sample)


@statement(7, 0.3)
def iteration(scope, shape):
    """Counted, or until a test fails."""
    if not shape or not has_room(scope):
        return None
    arrays, lines = fields(scope, shape, scope.pick(1, 2, 3))
    header, counter = over_time(scope, shape)
    body, is_counted = [], scope.chance(0.75)
    with scope.inside(counter if is_counted else None, counter.last + 1, arrays):
        if not is_counted:
            lines.append(f"{counter.name} = 0")
            header = f"while {counter.name} <= {counter.last} and {condition(scope)}:"
            body.append(f"{counter.name} += 1")
        if scope.chance(0.6):
            body += [rebound(scope, array) for array in arrays[: scope.pick(1, 2)]]
        else:
            body += block(scope, scope.pick(1, 2, 3), shape)
    return [*lines, *nested(header, body)]


@statement(3)
def escape(scope, shape):
    """Steps under a mask, which fewer and fewer elements take."""
    (start, other), lines = fields(scope, shape, 2)
    counts = scope.declare("v", scope.dtype("i"), shape, kept=True)
    state = scope.declare("v", start.dtype, shape, exact=start.exact, kept=True)
    lines += [f"{counts.name} = np.zeros({shape}, np.{counts.dtype})"]
    lines += [f"{state.name} = {start.name}.copy()"]
    header, counter = over_time(scope, shape)
    with scope.inside(None, counter.last + 1, [state, other]):
        line, length = masked(scope, shape)
        mask, name = length.mask, state.name
        if state.exact and state.kind in "if" and scope.chance(0.7):
            line = f"{mask} = abs({name}) < {scope.pick(1, 2, 4)}"
        pattern, picked = scope.pick(
            (f"{name} = np.where({mask}, {{}}, {name})", shape),
            (f"{name}[{mask}] = {{}}", (length,)),
        )
        new = converted(expression(scope, state.kind, picked, state.exact), state.dtype)
    counting = scope.pick(f"{counts.name} += {mask}", f"{counts.name}[{mask}] += 1")
    return [*lines, *nested(header, [line, pattern.format(new), counting])]
