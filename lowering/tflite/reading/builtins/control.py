"""Builtins that run subgraphs, and variables."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

from ir import functions as fn
from ir.builder import Builder
from ir.graph import Region, Value
from ir.known import known
from ir.ops import While
from ir.symbolic import Sym, emit_all
from ir.types import BOOL, FLAG, TensorType
from lowering.tflite.model import Subgraph
from lowering.tflite.reading.builtins.table import reads

if TYPE_CHECKING:
    from lowering.tflite.reading.translation import Translator


def _flag(x: Sym) -> Sym:
    return x.reshape(()).astype(BOOL)


@reads("STABLEHLO_COMPOSITE")
def composite(
    *operands: Sym, decomposition_subgraph_index: Subgraph, translator: Translator
) -> Any:
    return translator.subgraph(decomposition_subgraph_index, operands)


@reads("IF")
def branch(
    condition: Sym,
    *operands: Sym,
    then_subgraph_index: Subgraph,
    else_subgraph_index: Subgraph,
    translator: Translator,
) -> Sequence[Sym]:
    return fn.cond(
        _flag(condition),
        lambda: translator.subgraph(then_subgraph_index, operands),
        lambda: translator.subgraph(else_subgraph_index, operands),
    )


@reads("WHILE")
def loop(
    *state: Any,
    cond_subgraph_index: Subgraph,
    body_subgraph_index: Subgraph,
    translator: Translator,
) -> list[Any]:
    """What the body passes through is not carried, so its sizes and constants stay known."""
    body, builder = body_subgraph_index, Builder.active()
    ends = zip(body.inputs, body.outputs, state, strict=True)
    carried = [index for index, (before, after, _) in enumerate(ends) if before is not after]

    def merged(values: Sequence[Sym]) -> list[Any]:
        changed = dict(zip(carried, values))
        return [changed.get(index, x) for index, x in enumerate(state)]

    def tested(values: Sequence[Any]) -> list[Sym]:
        (flag,) = translator.subgraph(cond_subgraph_index, values)
        return [_flag(flag), *(values[index] for index in carried)]

    def region(varying: set[tuple[int, int]]) -> Region:
        sizes = {place: Value.length() for place in sorted(varying)}
        params = [Value(FLAG)]
        for position, x in enumerate(first[1:], 1):
            shape = (
                sizes[position, a].dim if (position, a) in sizes else n
                for a, n in enumerate(x.shape)
            )
            params.append(Value(TensorType(x.dtype, tuple(shape))))

        def step() -> list[Value]:
            after = translator.subgraph(body, merged([Sym(x) for x in params[1:]]))
            return [x.value for x in tested(after)]

        return builder.region(params, step, list(sizes.values()))

    # A length is taken to stay the same until a step is seen that may change it.
    first, varying = tested(state), set[tuple[int, int]]()
    while not (changed := _changed_lengths(steps := region(varying))) <= varying:
        varying |= changed
    return merged(emit_all(While(steps), *first)[1:])


def _changed_lengths(body: Region) -> set[tuple[int, int]]:
    return {
        (position, axis)
        for position, (before, after) in enumerate(zip(body.params, body.results))
        for axis, (m, n) in enumerate(zip(before.shape, after.shape, strict=True))
        if m != n
    }


@reads("CALL_ONCE")
def initialise(*, init_subgraph_index: Subgraph, translator: Translator) -> Any:
    return translator.subgraph(init_subgraph_index, ())


@reads("VAR_HANDLE")
def handle(*, container: str, shared_name: str) -> str:
    return f"{container}.{shared_name}" if container else shared_name


@reads("READ_VARIABLE")
def read(name: str, *, translator: Translator) -> Sym:
    if name not in translator.variables:
        raise fn.Unsupported(f"the variable {name!r} has no first value")
    return translator.variables[name].now


@reads("ASSIGN_VARIABLE")
def assign(key: Hashable, x: Sym, *, translator: Translator) -> tuple[()]:
    """The first assignment to a named variable, which `CALL_ONCE` makes, gives its first value."""
    if len(Builder.active().scopes) > 1:
        raise fn.Unsupported("a variable is written inside a branch or a loop")
    if variable := translator.variables.get(key):
        variable.now = x.reshape(variable.param.shape).astype(variable.param.dtype)
    elif isinstance(key, str) and (first := known(x.value)) is not None:
        translator.declare(key, key, first)
    else:
        raise fn.Unsupported("its state is not a variable with a constant first value")
    return ()
