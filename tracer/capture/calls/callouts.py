"""Calls back into Python: library functions that have no ops, random draws and printing."""

from __future__ import annotations

import functools
from types import FunctionType
from typing import Any

import numpy as np

from ir.ops.effects import Purity
from tracer.capture.attempt import context, needs
from tracer.capture.calls import dispatch, draws, effects, emitting, probing, sampling
from tracer.capture.objects import actuals, foreign, libraries, originals, owning
from tracer.capture.runtime.sources import Source
from tracer.capture.values import placeholders
from tracer.capture.values.base import (
    ARITHMETIC,
    Placeholder,
    StandIn,
    leaves,
)

_OUTPUTS = ("out", "output")


def method(owner: foreign.Foreign, name: str, /, *args: Any, **kwargs: Any) -> Any:
    kind = owner.__class__

    def function(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(real, name)(*args, **kwargs)

    effect = effects.is_method_effect(kind, name)
    in_place = name in {f"__i{operator}__" for operator in ARITHMETIC}
    if owner._home is None and (effect or in_place or name == "rvs"):
        context.current().plan.make_objects_on_each_call()
    label = f"{libraries.public_name(kind)}.{name}"
    call = functools.partial(_call, function, label, libraries.library_of(kind), effect)
    result = dispatch.guarded(lambda *a, **k: call(a, k), owner, *args, **kwargs)
    if result is None and foreign.holds_numbers(owner):  # A probe may have left it as it was.
        owner._holdings.change(in_arrays=effect)
    return result


def call(function: Any, args: Any, kwargs: Any) -> Any:
    label, effect = libraries.public_name(function), effects.is_effect(function)
    library = "math" if function in effects.CLOCKS else libraries.library_of(function)
    if isinstance(owner := getattr(function, "__self__", None), probing.GENERATORS):
        function, args = getattr(type(owner), function.__name__), (owner, *args)
    elif args and type(function) is FunctionType and function is _method_of(args[0], function):
        label = f"{libraries.public_name(args[0].__class__)}.{function.__name__}"
    # A library's global generator becomes an argument like any other, which a probe replaces.
    args = [
        foreign.Foreign(x, Source.root(x)) if issubclass(type(x), probing.GENERATORS) else x
        for x in args
    ]
    return _call(function, label, library, effect, tuple(args), kwargs)


def _method_of(owner: Any, function: FunctionType) -> Any:
    return getattr(owner.__class__, function.__name__, None)


def _call(
    function: Any, label: str, library: str | None, effect: bool, args: Any, kwargs: Any
) -> Any:
    trace, name = context.locate(), label.rpartition(".")[2]
    if effect:
        return emitting.call_out(function, label, (args, kwargs), None)
    if out := next((key for key in _OUTPUTS if placeholders.is_array(kwargs.get(key))), None):
        return _into(out, function, label, library, args, dict(kwargs))
    given = list(leaves(actuals.opened((args, kwargs))))
    effects.require_harmless(label, library, given)
    varies = function in effects.CLOCKS or "random" in label.split(".") or name == "rvs"
    if not varies and not any(type(x) is foreign.Foreign and x._home for x in given):
        values = [x.sym.value for x in given if isinstance(x, Placeholder)]
        needs.prefer_known(values)
        is_known = all(value.fixed for value in values)
        if is_known and (outcome := probing.evaluate(function, label, args, kwargs)):
            result = owning.own_result(outcome.result)
            if outcome.result is None and any(type(x) is foreign.Foreign for x in given):
                trace.plan.make_objects_on_each_call()  # It was called to change one.
            for thing, _ in outcome.changed:
                if trace.journal.logs or thing._holdings.is_needed:
                    trace.plan.make_objects_on_each_call()
            if trace.plan.folds_objects or foreign.Foreign not in map(type, leaves(result)):
                return _noting_memory(result, outcome, given)
    if described := draws.describe(name, args, kwargs):
        return emitting.call_out(function, label, (args, kwargs), described.result, described)
    if name == "choice" and args:
        chosen = sampling.choice(method, args[0], args[1:], kwargs)
        if chosen is not None:
            return chosen
    if name == "shuffle":
        return _shuffle(function, label, args, kwargs)
    outcome = probing.probe(function, label, args, kwargs)
    changed = [thing for thing, _ in outcome.changed]
    if any(thing._home is None for thing in changed):
        trace.plan.make_objects_on_each_call()
    purity = None if varies or outcome.drew else _purity(function, given)
    result = emitting.call_out(
        function,
        label,
        (args, kwargs),
        outcome.result,
        purity=purity,
        catches=not varies,
        changes=changed,
    )
    if outcome.is_view and purity and placeholders.is_array(result):
        result._view.buffer.original = originals.of_call(function, args, kwargs)
    return _noting_memory(result, outcome, given)


def _into(out: str, function: Any, label: str, library: str | None, args: Any, kwargs: Any) -> Any:
    """A call that writes to its keyword argument `out`: to a copy, which it then gives."""

    def on_copy(*args: Any, target: Any, **kwargs: Any) -> tuple[Any, ...]:
        result = function(*args, **kwargs, **{out: (copy := target.copy())})
        return (copy,) if result is copy else (copy, result)

    kwargs["target"] = target = kwargs.pop(out)
    target[...], *results = _call(on_copy, label, library, False, args, kwargs)
    return results[0] if results else target


def _purity(function: Any, given: list[Any]) -> Purity | None:
    """An object among the arguments may have state, and is found only in this process."""
    if any(isinstance(x, StandIn) and not isinstance(x, Placeholder) for x in given):
        return None
    is_ufunc = isinstance(function, np.ufunc) and function.signature is None
    return "elementwise" if is_ufunc else "pure"


def _noting_memory(result: Any, outcome: probing.Outcome, given: list[Any]) -> Any:
    """Note what the call changed, and what its result shares in NumPy: here it has copies."""
    for thing, snapshot in outcome.changed:
        thing._changed_to(snapshot)
    for made in leaves(actuals.opened(result)):
        if type(made) is foreign.Foreign:
            for argument in outcome.kept:
                made._keeps(argument)
        elif outcome.is_view and placeholders.is_array(made):
            for argument in filter(placeholders.is_array, given):
                made._view.buffer.may_share(argument._view.buffer)
    return result


def _shuffle(function: Any, label: str, args: Any, kwargs: Any) -> None:
    generator, target, *rest = args

    def shuffled(real: Any, items: Any, *args: Any, **kwargs: Any) -> Any:
        function(real, items, *args, **kwargs)
        return items

    if placeholders.is_array(target):
        template = probing.Hole("array", target._view.type)
        target.assign(emitting.call_out(shuffled, label, (args, kwargs), template).sym)
    else:
        positions = dispatch.call(np.arange, (len(target),), {})
        _shuffle(function, label, (generator, positions, *rest), kwargs)
        target[:] = [target[position] for position in positions]
