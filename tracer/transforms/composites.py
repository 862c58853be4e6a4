"""A call of a user's composite, as one node that holds its traced body."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from ir.dims import Dim, is_static
from ir.graph import Function, Node, Region, Value
from ir.known import known
from ir.ops import Composite, Effect
from ir.ops.control import Setting
from ir.symbolic import Sym, emit_all
from ir.text import to_text
from passes import dce
from passes.closures import closed
from tracer.capture.attempt import context, naming, needs
from tracer.capture.flow import choices
from tracer.capture.objects import actuals, originals
from tracer.capture.values import layout, placeholders, text
from tracer.capture.values.base import Placeholder
from tracer.capture.values.views import View
from tracer.transforms import staging
from tracer.transforms.trees import Path, Tree, name_of, parts

Pair = tuple[Any, Any]
"""An array inside the body, and its twin outside."""

_PLAIN = (bool, int, float, str, type(None))


def call(name: str, body: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    staging.locate()
    bound = _bound(name, body, args, kwargs)
    given, settings = _sorted(name, bound)
    operands = list(map(staging.sym_of, given.values()))
    params, sizes = _parameters(list(given), operands)
    copies = dict(zip(given, map(_twin, given.values(), map(Sym, params))))
    for key in {path[0] for path in given}:
        tree = Tree.of(bound.arguments[key], (key,))
        bound.arguments[key] = tree.rebuilt(copies.get(*item) for item in tree.leaves.items())
    region, returned, captured = _staged(name, body, bound, params)
    function, captures = _function(region, sizes, name)
    node = Composite(function, name, tuple(settings.items()))
    inner, results = returned.leaves.values(), iter(emit_all(node, *operands, *captures))
    made = [_twin(x, next(results)) if isinstance(x, Placeholder) else x for x in inner]
    _note_views(zip(inner, made), [*zip(captured, captured), *zip(copies.values(), given.values())])
    return returned.rebuilt(made)


# Operands and attributes

_NONE: Any = object()
"""For an argument that text cannot describe, such as `self`. Only the body sees it."""


def _bound(name: str, body: Any, args: Any, kwargs: Any) -> inspect.BoundArguments:
    try:
        signature = inspect.signature(body)
    except ValueError:  # A built-in function need not say.
        signature = inspect.signature(lambda *x, **options: None)
    try:
        return signature.bind(*args, **kwargs)
    except TypeError as error:
        raise TypeError(f"{name}{signature}: {error}") from None


def _sorted(name: str, bound: inspect.BoundArguments) -> tuple[dict[Path, Any], dict[str, Setting]]:
    """The operands by their paths, and the attributes, of which defaults are some."""
    operands, others = dict[Path, Any](), dict[str, Any]()
    for key, parameter in bound.signature.parameters.items():
        argument = bound.arguments.get(key, parameter.default)
        leaves = _leaves(argument, key) if key in bound.arguments else {}
        if found := {path: x for path, x in leaves.items() if _is_operand(x, parameter)}:
            operands |= found
            others |= {name_of(path): x for path, x in leaves.items() if path not in found}
        elif argument is not parameter.empty:
            others |= argument if parameter.kind is parameter.VAR_KEYWORD else {key: argument}
    settings = {key: _setting(x, f"the attribute {key} of {name}") for key, x in others.items()}
    return operands, {key: setting for key, setting in settings.items() if setting is not _NONE}


def _leaves(argument: Any, key: str) -> dict[Path, Any]:
    """Other objects stay closed, so that only the arrays that the body reads become operands."""
    is_open = staging.is_leaf(argument) or isinstance(argument, tuple | list | Mapping)
    return Tree.of(argument, (key,)).leaves if is_open else {}


def _is_operand(leaf: Any, parameter: inspect.Parameter) -> bool:
    """An array is, and a Python number that stays unknown unless its parameter is keyword-only."""
    if type(leaf) is not placeholders.TracedNumber or leaf.value.dtype.kind == "c":
        return type(leaf) not in _PLAIN
    if parameter.kind is parameter.KEYWORD_ONLY:
        return False
    needs.prefer_known([leaf.value])
    return known(leaf.value) is None


def _setting(thing: Any, purpose: str) -> Setting:
    if thing.__class__ in _PLAIN:
        return actuals.actual(thing, purpose)  # type: ignore[no-any-return]
    if isinstance(thing, tuple | list | Mapping) and (found := parts(thing)):
        items = {str(key): _setting(item, purpose) for key, item in found[0].items()}
        if _NONE in items.values():
            return _NONE  # type: ignore[no-any-return]
        return tuple(items.items() if isinstance(thing, Mapping) else items.values())
    return thing.name if isinstance(thing, np.dtype) else getattr(thing, "__name__", _NONE)


def _parameters(paths: list[Path], operands: list[Sym]) -> tuple[list[Value], list[Value]]:
    """They have sizes of their own, so that the body needs no further operands for those."""
    trace, sizes = context.current(), list[Value]()

    @functools.cache
    def own(dim: Dim) -> Dim:
        if isinstance(dim, int):
            return dim
        outer = trace.builder.value_of(dim)
        sizes.append(size := Value.length(outer.name))
        trace.origins[size] = [outer]
        return size.dim

    return [Value(x.value.type.map_dims(own), name_of(p)) for p, x in zip(paths, operands)], sizes


def _twin(leaf: Any, x: Sym) -> Any:
    """`x` as what `leaf` is on the other side of the call, with the same order in memory."""
    if not placeholders.is_array(leaf):
        return staging.like(leaf, x)
    shape, strides = leaf._view.shape, leaf._view.strides
    if strides is not None and not is_static(shape + strides):
        orders = (layout.row_major, layout.column_major)
        fitting = (order for order in orders if layout.is_like(shape, strides, order(shape)))
        strides = next((order(x.shape) for order in fitting), None)
    return placeholders.TracedArray(View.of(x.value, strides))


# The body


def _staged(
    name: str, body: Any, bound: inspect.BoundArguments, params: list[Value]
) -> tuple[Region, Tree, list[Any]]:
    """The traced body, what it returns, and those of its results that were there before it."""
    returned, captured = list[Tree](), list[Any]()

    def contents() -> list[Value]:
        leaves = (x for key, item in bound.arguments.items() for x in _leaves(item, key).values())
        return [staging.sym_of(leaf).value for leaf in leaves if isinstance(leaf, Placeholder)]

    def traced(*_: Sym) -> list[Sym]:
        before, journal = contents(), context.current().journal
        result = staging.call(body, bound.args, bound.kwargs)
        if contents() != before:
            staging.refuse(f"the composite {name} changes its arguments", hint="work on a copy")
        _require_returnable(name, result)
        returned.append(Tree.of(result))
        leaves = [x for x in returned[0].leaves.values() if isinstance(x, Placeholder)]
        arrays = (x for x in leaves if isinstance(x, placeholders.TracedArray))
        captured.extend(x for x in arrays if journal.is_older(x._view.buffer.born))
        return [x.sym for x in leaves]

    with naming.prefixed(""):  # Calls in different scopes share a body.
        staged = staging.stage(traced, params)
    if staged.changes_something:
        staging.refuse(
            f"the composite {name} changes something outside itself",
            hint="return the new value, and store it after the call",
        )
    return staged.region, returned[0], captured


def _require_returnable(name: str, thing: Any) -> None:
    """Only arrays and numbers can carry what the body computed out of it."""
    if type(thing) in (choices.Choice, text.Text):
        staging.refuse(
            f"the composite {name} returns text or a type that depends on data",
            hint="return arrays and numbers, of the same types on every path",
        )
    if not staging.is_leaf(thing) and (found := parts(thing)):
        for item in found[0].values():
            _require_returnable(name, item)


def _function(region: Region, sizes: list[Value], name: str) -> tuple[Function, list[Sym]]:
    """The body as a function, which equal calls share, and what it takes besides its operands."""
    nodes = (*_fixed_sources(region), *region.nodes)
    function, captures = closed(Region(region.params, nodes, region.results, tuple(sizes)), name)
    function = dce(function)
    if all(node.op.effect is not Effect.ORDERED for node in function.nodes):
        function = context.current().bodies.setdefault(to_text(function, locations=True), function)
    return function, captures


def _fixed_sources(region: Region) -> list[Node]:
    """What the region captures only because the builder had made the same of constants before."""
    found: set[Node] = set()
    pending = list(region.captures)
    while pending:
        if (value := pending.pop()).fixed and value.node and value.node not in found:
            found.add(value.node)
            pending += value.node.uses
    return sorted(found, key=lambda node: node.results[0].serial)


def _note_views(results: Iterable[Pair], arguments: Iterable[Pair]) -> None:
    """What shares memory inside is a copy outside, so a write to one spoils the other."""
    twins = {a._view.buffer: b for a, b in arguments if placeholders.is_array(a)}
    given = set(twins)
    for inner, outer in results:
        if placeholders.is_array(inner):
            twin = twins.setdefault(inner._view.buffer, outer)
            if twin is not outer and placeholders.is_array(twin):
                outer._view.buffer.may_share(twin._view.buffer)
                if inner._view.buffer in given:
                    outer._view.buffer.original = _original(inner, twin)


def _original(inner: Any, twin: Any) -> originals.Original | None:
    """That of a result which is a view of an argument, or of an array from outside."""
    view = inner._view
    if view.buffer is twin._view.buffer:
        return originals.of_view(inner)
    if any(op.sizes for op in view.ops):
        return None  # They are the body's own.
    replayed = attrs.evolve(view, buffer=twin._view.buffer, ops=twin._view.ops + view.ops)
    return originals.of_view(placeholders.TracedArray(replayed) if view.ops else twin)
