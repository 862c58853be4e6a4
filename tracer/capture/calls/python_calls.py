"""The functions of Python's and its standard library's that need another meaning for stand-ins."""

from __future__ import annotations

import bisect
import collections
import contextlib
import copy
import dataclasses
import functools
import heapq
import itertools
import logging
import math
import operator
import random
import warnings
from collections.abc import Callable, Hashable
from types import SimpleNamespace
from typing import Any

import numpy as np

from ir import functions as fn
from ir.dims import sizes_in
from ir.symbolic import Sym
from ir.types import TensorType, as_dtype
from tracer.capture.attempt import context, needs
from tracer.capture.attempt.plan import RunPlain
from tracer.capture.calls import (
    copying,
    dispatch,
    emitting,
    lists,
    maths,
    numpy_calls,
    numpy_queries,
    overloads,
    probing,
    protocols,
    records,
    reflection,
)
from tracer.capture.flow import choices, handlers, steps
from tracer.capture.objects import (
    actuals,
    hooked,
    libraries,
    owning,
    proxies,
    sets,
    shadows,
)
from tracer.capture.prelude import arrays, ordering, sequences
from tracer.capture.values import numbers, placeholders, text
from tracer.capture.values.base import (
    COMPARISONS,
    Placeholder,
    leaves,
)
from tracer.capture.values.placeholders import number


def _extreme(is_better: Any, *args: Any, **options: Any) -> Any:
    return dispatch.call(
        sequences.extreme, (is_better, args[0] if len(args) == 1 else args), options
    )


def _numeric(real: Callable[..., Any], traced: Callable[..., Any]) -> Callable[..., Any]:
    """A function that gives a Python number: `traced` is its meaning on `Sym`s."""

    def either(*args: Any, **kwargs: Any) -> Any:
        if real in (int, float) and args and type(args[0]) is text.Text:
            result = probing.Hole("number", TensorType(as_dtype(real)))
            return emitting.call_out(real, real.__name__, (args, kwargs), result, catches=True)
        if not any(isinstance(x, Placeholder) for x in leaves(actuals.opened((args, kwargs)))):
            return real(*args, **kwargs)
        return number(traced(*numpy_calls.symbolic(args), **numpy_calls.symbolic(kwargs)))

    return functools.partial(dispatch.guarded, either)


def _integer(x: Any) -> Sym:
    return numbers.to_integer(maths.as_scalar(x))


def _complex(real: Any, imag: Any = None) -> Any:
    if imag is None:
        return fn.array(maths.as_scalar(real)).astype(complex)
    return fn.apply("complex", maths.as_float(real), maths.as_float(imag))


def round_(thing: Any, ndigits: Any = None) -> Any:
    if type(thing) is choices.Choice:
        return choices.split(thing, lambda option: round_(option, ndigits))
    if not isinstance(thing, Placeholder):
        return round(thing, ndigits)
    context.locate()
    if ndigits is None:
        x = thing.sym
        return number(numbers.to_integer(fn.apply("rint", x) if x.dtype.kind == "f" else x))
    if type(thing) is placeholders.TracedNumber:
        # Python rounds the decimal digits exactly, which NumPy does not.
        return dispatch.guarded(numpy_calls.call, round, thing, ndigits)
    return dispatch.call(np.round, (thing, ndigits), {})


def _range(*bounds: Any) -> Any:
    # A range cannot leave a branch, so a bound such as `min(x.argmax(), 5)` is settled first.
    bounds = tuple(dispatch.call(operator.index, (bound,), {}) for bound in bounds)
    traced = any(isinstance(bound, Placeholder) for bound in bounds)
    return dispatch.guarded(steps.Range if traced else range, *bounds)


def _stepwise(
    real: Callable[..., Any], stepped: Callable[..., steps.Steps], iterables: slice
) -> Any:
    def either(*args: Any, **kwargs: Any) -> Any:
        # An iterator that is given twice, as in `zip(i, i)`, has no item for each position.
        iterators = [id(x) for x in args if type(x) is steps.Stepper]
        is_each_once = len(set(iterators)) == len(iterators)
        if args and is_each_once and all(map(steps.has_steps, args[iterables])):
            return steps.Stepper(stepped(*args, **kwargs))
        for argument in args:
            owning.require_fresh(argument)
        return owning.own(real(*args, **kwargs))

    return either


def _reversed(items: Any) -> Any:
    if type(items) is choices.Choice:  # No iterator can leave a branch.
        items = choices.split(items, lists.listed)
    return _stepwise(reversed, steps.backwards, slice(1))(items)


def _of_each_option(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda thing, /, **more: choices.split(thing, functools.partial(function, **more))


def _iter(iterable: Any, *sentinel: Any) -> Any:
    lengths = iterable._view.shape[:1] if placeholders.is_array(iterable) else ()
    if needs.causes_of(sizes_in(*lengths)).data:
        return steps.Stepper(steps.steps_of(iterable))
    owning.require_fresh(iterable)
    return owning.own(iter(iterable, *sentinel))


def _map(function: Any, *iterables: Any) -> Any:
    return map(hooked.hooked(function), *iterables)


def _count(start: Any = 0, step: Any = 1) -> Any:
    if not all(isinstance(x, int | np.integer) for x in (start, step)):
        return owning.own(itertools.accumulate(itertools.repeat(step), initial=start))  # It rounds.
    return steps.Stepper(steps.Steps(lambda i: start + step * number(i), steps.ENDLESS))


def _traced(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: dispatch.call(function, args, kwargs)


def _formatting(function: Callable[..., str]) -> Callable[..., Any]:
    return lambda *args, **kwargs: text.text(function, *args, **kwargs)


@functools.cache
def _table() -> dict[Any, Callable[..., Any]]:
    return {
        abs: overloads.overloadable("abs", abs),
        bool: lambda thing=False: protocols.truth(thing),
        int: overloads.overloadable("int", _numeric(int, _integer)),
        float: overloads.overloadable("float", _numeric(float, maths.as_float)),
        complex: _numeric(complex, _complex),
        operator.index: _numeric(operator.index, lambda x: fn.size(fn.as_dim(x))),
        **{real: _numeric(real, traced) for real, traced in maths.FUNCTIONS.items()},
        round: overloads.overloadable("round", round_),
        len: protocols.length,
        list: lists.listed,
        **{kind: functools.partial(sets.make, kind) for kind in (set, collections.Counter)},
        sorted: lists.sorted_,
        filter: steps.Filter,
        min: functools.partial(_extreme, operator.lt),
        max: functools.partial(_extreme, operator.gt),
        sum: _traced(sequences.total),
        math.prod: _traced(sequences.product),
        any: _traced(sequences.any_true),
        all: _traced(sequences.all_true),
        range: _range,
        iter: _iter,
        enumerate: _stepwise(enumerate, steps.enumerated, slice(1)),
        zip: _stepwise(zip, steps.zipped, slice(None)),
        map: _stepwise(_map, steps.mapped, slice(1, None)),
        reversed: _reversed,
        itertools.product: _stepwise(itertools.product, steps.combined, slice(None)),
        itertools.count: _count,
        type: reflection.type_of,
        isinstance: reflection.is_instance,
        callable: _of_each_option(reflection.is_callable),
        vars: _of_each_option(vars),
        super: lambda *args: super(*map(proxies.real_class, args)),
        getattr: lambda thing, name, *default: protocols.attribute(thing, str(name), *default),
        hasattr: reflection.has_attribute,
        operator.not_: protocols.negate,
        operator.truth: protocols.truth,
        operator.contains: protocols.contains,
        copy.copy: copying.copied,
        copy.deepcopy: lambda thing, _=None: copying.copied(thing, {}),
        dataclasses.replace: _of_each_option(records.replace),
        dataclasses.asdict: _of_each_option(records.as_dict),
        dataclasses.astuple: _of_each_option(records.as_tuple),
        dataclasses.fields: lambda thing: dataclasses.fields(records.class_behind(thing)),
        dataclasses.is_dataclass: lambda x: dataclasses.is_dataclass(records.class_behind(x)),
        pow: _power,
        contextlib.suppress: handlers.Suppress,
        warnings.catch_warnings: _filter_warnings,
        warnings.simplefilter: _filter_warnings,
        warnings.filterwarnings: _filter_warnings,
        logging.getLogger: lambda *name: shadows.of_root(logging.getLogger(*name)),
        random.Random.choice: _choice,
        SimpleNamespace: lambda **attributes: proxies.instance(SimpleNamespace, attributes),
        **{
            function: _formatting(function)
            for function in (str, repr, ascii, format, bin, oct, hex)
        },
        **{getattr(np, name): _traced(getattr(arrays, name)) for name in _NUMPY_IN_PYTHON},
        **{getattr(heapq, name): _traced(getattr(ordering, name)) for name in _HEAP},
        **{getattr(bisect, name): _traced(getattr(ordering, name)) for name in _BISECT},
        **{test: functools.partial(protocols.compare, test) for test in _COMPARISONS},
        **numpy_queries.table(),
    }


_COMPARISONS = [getattr(operator, name) for name in COMPARISONS]
_HEAP = ("heappush", "heappop", "heapreplace", "heappushpop", "heapify", "nlargest", "nsmallest")
_BISECT = ("bisect_left", "bisect_right", "insort_left", "insort_right")
_NUMPY_IN_PYTHON = ("apply_along_axis", "fromfunction", "fromiter", "piecewise")


def _filter_warnings(action: str = "default", *_: Any, record: bool = False, **__: Any) -> Any:
    """Compiled code issues none, so only a wish for errors or for a list of them matters."""
    if action == "error" or record:
        raise RunPlain
    return contextlib.nullcontext()


def _choice(generator: Any, items: Any) -> Any:
    position = dispatch.call(generator.randrange, (protocols.length(items),), {})
    return items[position] if placeholders.is_array(items) else protocols.item_of(items, position)


def _power(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None or not actuals.holds_traced((base, exp, mod)):
        return pow(base, exp, mod)
    return dispatch.guarded(numpy_calls.call, pow, base, exp, mod)


def _tqdm(function: Any) -> Callable[..., Any] | None:
    if function.__name__.endswith("range"):
        return lambda *bounds, **_: steps.Progress(dispatch.call(range, bounds, {}))
    return steps.Progress if isinstance(function, type) else None


def special(function: Any) -> Callable[..., Any] | None:
    """What stands in for `function`, if something does."""
    if type(function) is np.vectorize:
        return numpy_queries.vectorize(
            function.pyfunc, function.otypes, signature=function.signature
        )
    if isinstance(function, type) and issubclass(function, np.number | np.bool_):
        return functools.partial(dispatch.guarded, numpy_queries.convert, function)
    if libraries.library_of(function) == "tqdm":
        return _tqdm(function)
    if not isinstance(function, Hashable) or (found := _table().get(function)) is None:
        return None
    return lambda *args, **kwargs: found(*map(hooked.unhooked, args), **kwargs)
