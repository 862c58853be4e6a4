"""`np.einsum`, as matrix products of two operands at a time."""

from __future__ import annotations

import itertools
import math
import string
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import attrs
from numpy.typing import DTypeLike

from ir.dims import Dim, product
from ir.functions.algebra.products import tensordot
from ir.functions.arguments import require_castable
from ir.functions.arrays.matrices import diagonal
from ir.functions.arrays.shapes import permuted, reshaped
from ir.functions.elementwise import array, broadcast_shapes, cast, result_type, stretch
from ir.functions.registry import implements
from ir.functions.scalars import as_int, require_equal
from ir.symbolic import Like, Sym
from ir.types import as_dtype

Label: TypeAlias = str | int
"""A letter, or for an axis of `...` its place, counted from the end."""

LETTERS = string.ascii_uppercase + string.ascii_lowercase
TYPICAL_LENGTH = 100
"""Stands for a symbolic length when the order of the products is chosen."""


@attrs.frozen
class _Term:
    x: Sym
    labels: tuple[Label, ...]

    def lengths(self, labels: Sequence[Label]) -> tuple[Dim, ...]:
        """1 for a label that this term lacks."""
        own = dict(zip(self.labels, self.x.shape))
        return tuple(own.get(label, 1) for label in labels)

    def arranged(self, labels: Sequence[Label]) -> Sym:
        perm = [self.labels.index(label) for label in labels if label in self.labels]
        return reshaped(permuted(self.x, perm), self.lengths(labels))

    def summed_to(self, wanted: Collection[Label]) -> _Term:
        axes = tuple(i for i, label in enumerate(self.labels) if label not in wanted)
        labels = tuple(label for label in self.labels if label in wanted)
        return _Term(self.x.sum(axes, self.x.dtype), labels) if axes else self

    def without_repeats(self) -> _Term:
        x, labels = self.x, list(self.labels)
        while repeated := [label for label in labels if labels.count(label) > 1]:
            i = labels.index(repeated[0])
            j = labels.index(repeated[0], i + 1)
            message = f"the axes of the repeated subscript {repeated[0]!r} differ in length"
            require_equal(x.shape[i], x.shape[j], "ValueError", message)
            x = diagonal(x, 0, i, j)
            labels = [label for k, label in enumerate(labels) if k not in (i, j)] + repeated[:1]
        return _Term(x, tuple(labels))


def _as_subscripts(arguments: Sequence[Any]) -> tuple[str, Sequence[Like]]:
    """Operands may also alternate with lists of axis numbers."""
    if isinstance(arguments[0], str):
        return arguments[0].replace(" ", ""), arguments[1:]

    def spelt(axes: Sequence[Any]) -> str:
        return "".join("..." if i is ... else LETTERS[as_int(i, "an axis")] for i in axes)

    inputs = ",".join(map(spelt, arguments[1::2]))
    if len(arguments) % 2:
        return f"{inputs}->{spelt(arguments[-1])}", arguments[:-1:2]
    return inputs, arguments[::2]


def _labels(text: str, ndim: int) -> tuple[Label, ...]:
    head, dots, tail = text.partition("...")
    hidden = ndim - len(head + tail)
    if not set(head + tail) <= set(LETTERS) or hidden < 0 or (hidden and not dots):
        raise ValueError(f"the einsum subscripts {text!r} do not fit {ndim} dimensions")
    return (*head, *range(-hidden, 0), *tail)


def _output_labels(text: str | None, terms: Sequence[_Term]) -> tuple[Label, ...]:
    used = [label for term in terms for label in term.labels]
    hidden = len({label for label in used if isinstance(label, int)})
    if text is None:
        text = "..." + "".join(letter for letter in LETTERS if used.count(letter) == 1)
    labels = _labels(text, len(text.replace("...", "")) + hidden)
    if len(set(labels)) < len(labels) or not set(labels) <= set(used):
        raise ValueError(f"the einsum output {text!r} repeats a subscript, or has a new one")
    return labels


def _contracted(a: _Term, b: _Term, wanted: set[Label]) -> _Term:
    a, b = a.summed_to({*wanted, *b.labels}), b.summed_to({*wanted, *a.labels})
    shared = [label for label in a.labels if label in b.labels]
    batch = [label for label in shared if label in wanted]
    inner = [label for label in shared if label not in wanted]
    rows, columns = ([label for label in t.labels if label not in shared] for t in (a, b))
    if inner and not batch:
        axes = [[t.labels.index(label) for label in inner] for t in (a, b)]
        return _Term(tensordot(a.x, b.x, axes), (*rows, *columns))
    if not inner or not rows + columns:
        labels = (*a.labels, *columns)
        left, right = (t.arranged(labels) if t.labels else t.x for t in (a, b))
        return _Term(left * right, labels).summed_to(wanted)

    def matrices(term: _Term, first: list[Label], second: list[Label]) -> Sym:
        lengths = (product(term.lengths(first)), product(term.lengths(second)))
        return reshaped(term.arranged(batch + first + second), term.lengths(batch) + lengths)

    result = matrices(a, rows, inner) @ matrices(b, inner, columns)
    shape = a.lengths(batch + rows) + b.lengths(columns)
    return _Term(reshaped(result, shape), (*batch, *rows, *columns))


@implements("numpy.einsum", gives="view", row_major=False)
def einsum(
    *arguments: Any,
    dtype: DTypeLike | None = None,
    order: Any = "K",
    casting: str = "safe",
    optimize: Any = False,
) -> Sym:
    subscripts, given = _as_subscripts(arguments)
    inputs, arrow, output = subscripts.partition("->")
    operands = list(map(array, given))
    common = result_type(*operands) if dtype is None else as_dtype(dtype)
    for x in operands:
        require_castable(x, common, casting)
    pairs = zip(operands, inputs.split(","), strict=True)
    terms = [_Term(cast(x, common), _labels(text, x.ndim)) for x, text in pairs]
    labels = _output_labels(output if arrow else None, terms)
    terms = [term.without_repeats() for term in terms]
    used = list(dict.fromkeys(label for term in terms for label in term.labels))
    lengths = dict(zip(used, broadcast_shapes(*(term.lengths(used) for term in terms))))
    terms = [_Term(stretch(t.x, tuple(lengths[k] for k in t.labels)), t.labels) for t in terms]
    weights = {k: n if isinstance(n, int) else TYPICAL_LENGTH for k, n in lengths.items()}

    def wanted(pair: tuple[int, int]) -> set[Label]:
        return {*labels, *(k for i, t in enumerate(terms) if i not in pair for k in t.labels)}

    def cost(pair: tuple[int, int]) -> int:
        return math.prod(weights[k] for k in {k for i in pair for k in terms[i].labels})

    while len(terms) > 1:
        i, j = pair = min(itertools.combinations(range(len(terms)), 2), key=cost)
        terms[i] = _contracted(terms[i], terms[j], wanted(pair))
        del terms[j]
    return terms[0].summed_to(labels).arranged(labels)
