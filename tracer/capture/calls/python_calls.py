"""Built-in functions, and those of NumPy that ask about objects, where stand-ins need their own."""

from __future__ import annotations

import bisect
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
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ir import functions as fn
from ir.types import BOOL
from tracer.capture import actuals, context
from tracer.capture.calls import attributes, dispatch, maths, numpy_calls, numpy_queries, prelude
from tracer.capture.flow import choices, handlers, rows, steps
from tracer.capture.journal import UNSET
from tracer.capture.objects import containers, hooked, mappings, origins, proxies, shadows
from tracer.capture.plan import RunPlain
from tracer.capture.sources import Source
from tracer.capture.values import numbers, placeholders, text
from tracer.capture.values.base import (
    COMPARISONS,
    Opens,
    Placeholder,
    StandIn,
    is_plain,
    leaves,
    map_leaves,
)
from tracer.capture.values.placeholders import number


def truth(thing: Any) -> Any:
    """`bool(thing)`: a real one, or a traced one."""
    kind = type(thing)
    if kind is bool or not issubclass(kind, StandIn):
        return bool(thing)
    if kind is choices.Choice:
        return choices.split(thing, truth)
    if isinstance(thing, Placeholder):
        context.locate()
        x = fn.array(thing.sym)
        message = "The truth value of an array with other than one element is ambiguous."
        fn.require(fn.size(x.size) == 1, "ValueError", f"{message} Use a.any() or a.all()")
        return number(fn.reshaped(x, ()).astype(BOOL))
    if kind is proxies.Proxy:
        return truth(proxies.special(thing, "__bool__"))
    return truth(length(thing)) if isinstance(thing, Opens) else bool(thing)


def negate(thing: Any) -> Any:
    flag = truth(thing)
    return not flag if type(flag) is bool else number(~flag.sym)


def length(thing: Any) -> Any:
    if type(thing) is choices.Choice:
        return choices.split(thing, length)
    # Python's `len` would insist on a real integer.
    own = isinstance(thing, StandIn) and hasattr(type(thing), "__len__")
    return type(thing).__len__(thing) if own else len(thing)


def contains(items: Any, wanted: Any) -> Any:
    if type(wanted) is choices.Choice:
        return choices.split(wanted, functools.partial(contains, items))
    if isinstance(items, StandIn) and hasattr(type(items), "__contains__"):
        return truth(getattr(type(items), "__contains__")(items, wanted))  # noqa: B009
    if isinstance(items, str | dict) or not actuals.holds_traced((items, wanted)):
        return wanted in items
    return dispatch.call(prelude.contains, (items, wanted), {})


def compare(test: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    alike = any(isinstance(a, kind) and isinstance(b, kind) for kind in (tuple, list))
    if alike and actuals.holds_traced((a, b)):
        return dispatch.call(prelude.compare_in_order, (test, a, b), {})
    return test(a, b)


def item_of(sequence: Any, index: Any) -> Any:
    """An item of a real list or tuple."""
    if type(index) is choices.Choice:
        return choices.split(index, functools.partial(item_of, sequence))
    if (stacked := rows.for_index(sequence, index)) or type(sequence) is rows.Rows:
        return (stacked or sequence)[index]
    chosen = choices.among(sequence, index)
    return sequence[index] if chosen is None else chosen


def listed(items: Any = ()) -> Any:
    if type(items) is containers.Container and items.__class__ is list:
        return items.copy()
    if placeholders.is_array(items) and len(items.view.shape) == 1:
        return containers.Container(list, rows.Rows.of_array(items.sym, "scalar"))
    count = steps.steps_of(items, use_up=False).count if steps.has_steps(items) else 0
    if not isinstance(count, int) or (count > containers.LONG and type(items) is not range):
        return dispatch.call(prelude.extend, (dispatch.own([]), items), {})
    dispatch.require_fresh(items)
    return dispatch.own(list(items))


def sorted_(items: Any, *, key: Any = None, reverse: Any = False) -> Any:
    keys = items = listed(items)
    if key is not None:
        keys = dispatch.own([dispatch.call(key, (item,), {}) for item in items])
    if any(isinstance(leaf, Placeholder) for leaf in leaves(actuals.opened(keys))):
        return dispatch.call(prelude.in_order, (items, keys, bool(reverse)), {})
    order = sorted(range(len(items)), key=list(keys).__getitem__, reverse=reverse)
    return dispatch.own([items[position] for position in order])


def _extreme(is_better: Any, *args: Any, **options: Any) -> Any:
    return dispatch.call(prelude.extreme, (is_better, args[0] if len(args) == 1 else args), options)


def _numeric(real: Callable[..., Any], traced: Callable[..., Any]) -> Callable[..., Any]:
    """A function that gives a Python number: `traced` is its meaning on `Sym`s."""

    def either(*args: Any, **kwargs: Any) -> Any:
        if not any(isinstance(x, Placeholder) for x in leaves(actuals.opened((args, kwargs)))):
            return real(*args, **kwargs)
        return number(traced(*numpy_calls.symbolic(args), **numpy_calls.symbolic(kwargs)))

    return functools.partial(dispatch.guarded, either)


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
    traced = any(isinstance(bound, Placeholder) for bound in bounds)
    return steps.Range(*bounds) if traced else range(*bounds)


def _stepwise(
    real: Callable[..., Any], stepped: Callable[..., steps.Steps], iterables: slice
) -> Any:
    def either(*args: Any, **kwargs: Any) -> Any:
        if args and all(map(steps.has_steps, args[iterables])):
            return steps.Stepper(stepped(*args, **kwargs))
        for argument in args:
            dispatch.require_fresh(argument)
        return dispatch.own(real(*args, **kwargs))

    return either


def _map(function: Any, *iterables: Any) -> Any:
    return map(hooked.hooked(function), *iterables)


def _count(start: Any = 0, step: Any = 1) -> Any:
    return steps.Stepper(steps.Steps(lambda i: start + step * number(i), steps.ENDLESS))


def _type(*args: Any) -> Any:
    return type(*args) if args[1:] else choices.split(args[0], class_of)


def class_of(thing: Any) -> Any:
    cls = thing.__class__
    return cls if shadows.is_definition(cls) else shadows.of_root(cls, cls.__name__)


def _isinstance(thing: Any, kinds: Any) -> Any:
    kinds = map_leaves(proxies.real_class, actuals.opened(kinds))
    return choices.split(
        thing,
        lambda x: (
            issubclass(x.__class__, kinds) if isinstance(x, Placeholder) else isinstance(x, kinds)
        ),
    )


def _callable(thing: Any) -> bool:
    return any("__call__" in vars(cls) for cls in thing.__class__.__mro__)


def _copied(thing: Any, made: dict[int, Any] | None = None) -> Any:
    """A shallow copy, or with a memo of those `made` so far, a deep one."""
    if made is None:
        return _copy_of(thing, lambda item: item, "__copy__")
    if id(thing) not in made:
        made[id(thing)] = (thing, _copy_of(thing, lambda x: _copied(x, made), "__deepcopy__", {}))
    return made[id(thing)][1]


def _copy_of(thing: Any, inner: Callable[[Any], Any], method: str, *memo: Any) -> Any:
    if is_plain(thing) or (type(thing) is proxies.Proxy and proxies.is_definition(thing)):
        return thing
    if type(thing) is mappings.TracedDict:
        (copied := thing.copy()).update(map_leaves(inner, thing.opened()))
        return copied
    if type(thing) is containers.Container:
        return dispatch.own(thing.__class__(map(inner, thing))) if memo else thing.copy()
    if isinstance(thing, tuple):
        return map_leaves(inner, thing)
    if isinstance(thing, Placeholder):
        return attributes.get(thing, "__copy__")() if placeholders.is_array(thing) else thing
    if type(thing) is not proxies.Proxy:
        context.refuse(f"cannot copy a {thing.__class__.__name__} while tracing", "copy it before")
    if hasattr(thing.__class__, method):
        return dispatch.call(getattr(thing, method), tuple(map(dispatch.own, memo)), {})
    return proxies.instance(thing.__class__, map_leaves(inner, proxies.attributes_of(thing)))


def _replace(thing: Any, /, **changes: Any) -> Any:
    kept = {f.name: getattr(thing, f.name) for f in dataclasses.fields(thing.__class__) if f.init}
    return dispatch.call(thing.__class__, (), kept | changes)


def _prelude(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: dispatch.call(function, args, kwargs)


def _formatting(function: Callable[..., str]) -> Callable[..., Any]:
    return lambda *args, **kwargs: text.text(function, *args, **kwargs)


@functools.cache
def _table() -> dict[Any, Callable[..., Any]]:
    return {
        bool: lambda thing=False: truth(thing),
        int: _numeric(int, lambda x: numbers.to_integer(maths.as_scalar(x))),
        float: _numeric(float, maths.as_float),
        complex: _numeric(complex, _complex),
        operator.index: _numeric(operator.index, lambda x: fn.size(fn.as_dim(x))),
        **{real: _numeric(real, traced) for real, traced in maths.FUNCTIONS.items()},
        round: round_,
        len: length,
        list: listed,
        sorted: sorted_,
        min: functools.partial(_extreme, operator.lt),
        max: functools.partial(_extreme, operator.gt),
        sum: _prelude(prelude.total),
        math.prod: _prelude(prelude.product),
        any: _prelude(prelude.any_true),
        all: _prelude(prelude.all_true),
        range: functools.partial(dispatch.guarded, _range),
        enumerate: _stepwise(enumerate, steps.enumerated, slice(1)),
        zip: _stepwise(zip, steps.zipped, slice(None)),
        map: _stepwise(_map, steps.mapped, slice(1, None)),
        reversed: _stepwise(reversed, steps.backwards, slice(1)),
        itertools.product: _stepwise(itertools.product, steps.combined, slice(None)),
        itertools.count: _count,
        type: _type,
        isinstance: _isinstance,
        callable: _callable,
        super: lambda *args: super(*map(proxies.real_class, args)),
        getattr: lambda thing, name, *default: attribute(thing, str(name), *default),
        hasattr: _hasattr,
        operator.not_: negate,
        operator.truth: truth,
        operator.contains: contains,
        copy.copy: _copied,
        copy.deepcopy: lambda thing, _=None: _copied(thing, {}),
        dataclasses.replace: _replace,
        dataclasses.asdict: _as_dict,
        pow: _power,
        contextlib.suppress: handlers.Suppress,
        warnings.catch_warnings: _filter_warnings,
        warnings.simplefilter: _filter_warnings,
        warnings.filterwarnings: _filter_warnings,
        logging.getLogger: lambda *name: shadows.of_root(logging.getLogger(*name)),
        random.Random.choice: lambda rng, items: item_of(
            items, dispatch.call(rng.randrange, (length(items),), {})
        ),
        SimpleNamespace: lambda **attributes: proxies.instance(SimpleNamespace, attributes),
        **{function: _formatting(function) for function in (str, repr, format)},
        **{getattr(np, name): _prelude(getattr(prelude, name)) for name in _NUMPY_IN_PYTHON},
        **{getattr(heapq, name): _prelude(getattr(prelude, name)) for name in _HEAP},
        bisect.bisect_left: _prelude(prelude.bisect_left),
        bisect.bisect_right: _prelude(prelude.bisect_right),
        **{test: functools.partial(compare, test) for test in _COMPARISONS},
        **numpy_queries.table(),
    }


_COMPARISONS = [getattr(operator, name) for name in COMPARISONS]
_HEAP = ("heappush", "heappop", "heapreplace", "heappushpop", "heapify")
_NUMPY_IN_PYTHON = ("apply_along_axis", "fromfunction", "fromiter", "piecewise")


def attribute(owner: Any, name: str, *default: Any) -> Any:
    """`getattr`, which hides a placeholder's own fields and follows real objects' properties."""
    try:
        if isinstance(owner, placeholders.Traced):
            return attributes.get(owner, name) if name != "__class__" else owner.__class__
        if isinstance(owner, StandIn):
            return getattr(owner, name)
        if isinstance(
            found := getattr(type(owner), name, None), property
        ) and not origins.library_of(found.fget):
            return dispatch.call(found.fget, (owner,), {})
        value = getattr(owner, name)
    except AttributeError:
        if default:
            return default[0]
        raise
    # Such as `os.environ`. What NumPy and SciPy hold does not change.
    changes = isinstance(owner, ModuleType) and origins.library_of(owner) in ("os", "sys")
    return (
        shadows.shadow(value, Source.root(owner, owner.__name__).then("attribute", name))
        if changes
        else value
    )


def _hasattr(thing: Any, name: str) -> Any:
    return choices.split(attribute(thing, name, UNSET), lambda x: x is not UNSET, unset=True)


def _filter_warnings(action: str = "default", *_: Any, **__: Any) -> Any:
    """Compiled code issues none, so only a wish for errors matters."""
    if action == "error":
        raise RunPlain
    return contextlib.nullcontext()


def _as_dict(thing: Any) -> Any:
    if not dataclasses.is_dataclass(kind := thing.__class__):
        return _copied(thing, {})
    return dispatch.own(
        {f.name: _as_dict(getattr(thing, f.name)) for f in dataclasses.fields(kind)}
    )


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
    if origins.library_of(function) == "tqdm":
        return _tqdm(function)
    if not isinstance(function, Hashable) or (found := _table().get(function)) is None:
        return None
    return lambda *args, **kwargs: found(*map(hooked.unhooked, args), **kwargs)
