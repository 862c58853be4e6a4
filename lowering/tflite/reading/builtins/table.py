"""The table of builtins, and what their rules share."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from ir import functions as fn
from ir.symbolic import Sym
from lowering.export.arrays import clip, maximum, tanh
from lowering.tflite.model import Operator
from lowering.tflite.schema import Activation

if TYPE_CHECKING:
    from lowering.tflite.reading.translation import Translator

Builtin: TypeAlias = "Callable[[Translator, Operator, list[Any]], Sequence[Any]]"
Rule = TypeVar("Rule", bound=Callable[..., Any])

BUILTINS: dict[str, Builtin] = {}

xp = SimpleNamespace(
    **{name.removeprefix("numpy."): row.function for name, row in fn.FUNCTIONS.items()}
)
"""NumPy's functions on symbolic arrays."""

FUSED = "fused_activation_function"
ACTIVATIONS: dict[int, Callable[[Sym], Sym]] = {
    Activation.NONE: lambda x: x,
    Activation.RELU: lambda x: maximum(x, 0),
    Activation.RELU_N1_TO_1: lambda x: clip(x, -1, 1),
    Activation.RELU6: lambda x: clip(x, 0, 6),
    Activation.TANH: tanh,
}


def reads(names: str) -> Callable[[Rule], Rule]:
    """Register a function of the operands, `None` for an absent one, that gives the results.

    Its keyword-only parameters name what else it needs: options, the `operator`, the `translator`.
    Unless it asks for the fused activation, that is applied to its result.
    """

    def register(rule: Rule) -> Rule:
        parameters = inspect.signature(rule).parameters.values()
        wanted = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]

        def builtin(translator: Translator, operator: Operator, operands: list[Any]) -> list[Any]:
            context = {**operator.options, "operator": operator, "translator": translator}
            results = rule(*operands, **{name: context[name] for name in wanted})
            if FUSED in context and FUSED not in wanted:
                results = ACTIVATIONS[operator.options[FUSED]](results)
            return list(results) if isinstance(results, tuple | list) else [results]

        BUILTINS.update(dict.fromkeys(names.split(), builtin))
        return rule

    return register


def formulas(**rules: Callable[..., Any]) -> None:
    for name, rule in rules.items():
        reads(name)(rule)
