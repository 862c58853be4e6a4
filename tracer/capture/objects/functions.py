"""The copy of a function that runs while tracing: rewritten, with stand-ins for its captures."""

from __future__ import annotations

import builtins
import dis
from collections import defaultdict
from itertools import pairwise
from types import CellType, CodeType, FunctionType
from typing import Any

from ir.errors import Location, TraceError
from tracer.capture.attempt import context
from tracer.capture.attempt.journal import BEFORE_TRACING, Variable
from tracer.capture.calls import hooks
from tracer.capture.flow import choices
from tracer.capture.objects import hooked, libraries, shadows
from tracer.capture.rewriting import loading, names
from tracer.capture.runtime.missing import UNSET, contents
from tracer.capture.runtime.sources import Source
from tracer.capture.values.base import is_plain


class Globals(dict[str, Any]):
    """Python looks a global up here, and `__missing__` finds its stand-in."""

    def __init__(self, real: dict[str, Any], has_source: bool) -> None:
        ours = str(real.get("__name__")).startswith(libraries.OUR_TRACED_MODULES)
        self.real: Any = real if ours else shadows.of_root(real)
        self.has_source = has_source
        found = {"__import__": self._import, "__build_class__": builtins.__build_class__}
        self.update({names.GLOBALS: self.real, "__builtins__": found})
        self.update(hooks.table())
        self.update({} if ours else {context.USER_CODE: True})
        self.update((name, real[name]) for name in ("__name__", "__package__") if name in real)
        self.own_keys = set(self)

    def present(self, thing: Any) -> Any:
        return thing if self.has_source else hooked.hooked(thing)

    def __missing__(self, name: str) -> Any:
        def built_in() -> Any:
            if name not in vars(builtins):
                raise NameError(f"name {name!r} is not defined", name=name)
            return vars(builtins)[name]

        return self.present(choices.settled(self.real.get(name, UNSET), built_in))

    def _import(self, *args: Any) -> Any:
        with context.running(None):
            module = builtins.__import__(*args)
        return self.present(shadows.of_root(module))

    def flush(self) -> None:
        """Code without source stores its globals here, unseen."""
        for name in self.keys() - self.own_keys:
            self.real[name] = self.pop(name)


def is_traced(function: FunctionType) -> bool:
    """Whether it is such a copy, or was defined by one."""
    return type(function.__globals__) is Globals


def traced(function: FunctionType, source: Source) -> FunctionType:
    trace = context.current()

    def part(name: str) -> Source:
        return source.then("attribute", name)

    rewritten = loading.rewritten(function)
    code = rewritten or _without_source(function.__code__)
    trace.guard("identity", part("__code__"), function.__code__)
    trace.guard("identity", part("__globals__"), function.__globals__)
    key = (id(function.__globals__), rewritten is not None)
    if key not in trace.scopes:
        trace.scopes[key] = Globals(function.__globals__, has_source=rewritten is not None)
    scope = trace.scopes[key]

    cells = {}
    for index, name in enumerate(function.__code__.co_freevars):
        assert function.__closure__
        cell, where = function.__closure__[index], part("__closure__").then("index", index, name)
        cells[name] = cell if name == "__class__" else _cell(cell, where, scope)
    closure = tuple(cells.get(name, CellType()) for name in code.co_freevars)
    copy = FunctionType(code, scope, function.__name__, None, closure)
    for name in ("__defaults__", "__kwdefaults__"):
        if defaults := getattr(function, name):
            setattr(copy, name, _defaults(defaults, part(name)))
    return copy


def _without_source(code: CodeType) -> CodeType:
    """There `np.float64` is a stand-in and `x.dtype.type` is not, which `is` would give away."""
    lines = defaultdict[int | None, list[Any]](list)
    for step in dis.get_instructions(code) if "dtype" in code.co_names else ():
        line = step.positions and step.positions.lineno
        lines[line].append(step.argval if step.opname == "LOAD_ATTR" else step.opname)
    for line, steps in lines.items():
        if "IS_OP" in steps and ("dtype", "type") in pairwise(steps):
            message = "without the function's source, `is` cannot compare the type of a dtype"
            context.fail(TraceError(message, Location(code.co_filename, line or 0), "use =="))
    return code


def _defaults(defaults: Any, source: Source) -> Any:
    if type(defaults) is dict:
        return {key: _default(value, source.then("key", key)) for key, value in defaults.items()}
    if all(map(is_plain, defaults)):
        context.guard("identity", source, defaults)
        return defaults
    context.guard("length", source, len(defaults))
    return tuple(_default(x, source.then("index", index)) for index, x in enumerate(defaults))


def _default(value: Any, source: Source) -> Any:
    if is_plain(value):
        context.guard("identity", source, value)
        return value
    return shadows.shadow(value, source)


def _cell(real: CellType, source: Source, scope: Globals) -> CellType:
    trace = context.current()
    if seen := trace.shadows.get(id(real)):
        trace.guard("identity", source, seen[2])
        return seen[1]  # type: ignore[no-any-return]
    variable = Variable(CellType(), BEFORE_TRACING)
    trace.shadows[id(real)] = (real, variable.cell, source)
    trace.variables[id(variable.cell)] = variable
    inside = source.then("cell", None)
    variable.held = scope.present(shadows.shadow(contents(real), inside))
    trace.captured[variable] = (inside, variable.held)
    return variable.cell
