"""The quickest way into one compiled form: its guards and its call, as one generated function."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from lowering.executable import WrongArguments
from tracer import switches
from tracer.capture.guards import Script

if TYPE_CHECKING:
    from tracer.cache import Entry

# What `np.geterr` reads, at a twentieth of its cost.
_ERROR_SETTINGS = importlib.import_module("numpy._core._ufunc_config")._extobj_contextvar
_CHECKED_NATIVELY = ("dtype", "shape", "memory order")


def shortcut(entry: Entry, otherwise: Callable[..., Any]) -> Callable[..., Any]:
    """Takes calls like the present one, and hands all others to `otherwise`."""
    made, script = entry.made, Script()
    name = script.name
    unusual = [
        f"len(given) != {entry.count - len(entry.keywords)}",
        f"tuple(keywords) != {name(entry.keywords)}" if entry.keywords else "keywords",
        f"{name(switches.TRACE.get)}() is not None or {name(switches.DISABLED.get)}()",
        f"{name(_ERROR_SETTINGS.get)}() is not {name(_ERROR_SETTINGS.get())}"
        f" and {name(switches.raises_on_floats)}()",
    ]
    give_up = f"return {name(otherwise)}(*given, **keywords)"
    script.lines.append(f"if {' or '.join(unusual)}: {give_up}")
    script.lines.append("arguments = given" + " + tuple(keywords.values())" * bool(entry.keywords))

    direct = entry.checks_arguments and not entry.calls_out
    plain = {source for source, convert in made.inputs if not convert and source in made.exact}
    for guard in made.guards:
        if not (direct and guard.test in _CHECKED_NATIVELY and guard.source in plain):
            script.require(guard, give_up)
    inputs = script.inputs(made.inputs)
    if not direct:
        script.lines.append(f"return {name(entry.run)}(arguments, ({inputs}))")
    else:
        # Copies are written back by `leave`, which must get the very ones that were written.
        passed = inputs if made.expression else f"*(inputs := ({inputs}))"
        result = made.expression or f"{name(made.leave)}(results, arguments, inputs)"
        script.lines += [
            f"try: results = {name(entry.executable)}({passed})",
            f"except {name(WrongArguments)}: pass",
            f"else: return {result}",
            give_up,
        ]
    return script.function("*given, **keywords")
