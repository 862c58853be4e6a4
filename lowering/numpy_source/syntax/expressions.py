"""Expressions that know their precedence, over variables that get their names last."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import attrs


class Level(enum.IntEnum):
    """How tightly an expression binds."""

    CONDITIONAL, OR, AND, NOT, COMPARISON, BIT_OR, BIT_XOR, BIT_AND = range(8)
    SHIFT, SUM, PRODUCT, UNARY, POWER, ATOM = range(8, 14)


LEVELS = {
    **{"or": Level.OR, "and": Level.AND, "|": Level.BIT_OR, "^": Level.BIT_XOR, "&": Level.BIT_AND},
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), Level.COMPARISON),
    **dict.fromkeys(("<<", ">>"), Level.SHIFT),
    **dict.fromkeys(("+", "-"), Level.SUM),
    **dict.fromkeys(("*", "/", "//", "%", "@"), Level.PRODUCT),
    "**": Level.POWER,
}


class Form(enum.IntEnum):
    """What an expression gives: Python's numbers promote weakly, and its integers never wrap."""

    PYTHON = enum.auto()
    EITHER = enum.auto()
    NUMPY = enum.auto()


@attrs.define(eq=False)
class Variable:
    hint: str | None = None
    is_scalar: bool = False
    is_large: bool = False
    """Whether its memory is worth a `del`."""
    is_parameter: bool = False


class Gap(str):
    """A space inside brackets, where a long line may be broken."""


@attrs.frozen
class Expr:
    parts: tuple[str | Variable, ...]
    level: Level = Level.ATOM
    form: Form = attrs.field(default=Form.NUMPY, eq=False)
    operation: tuple[Expr, str, Expr] | None = attrs.field(default=None, eq=False)
    """The sides and the symbol of its outermost operator, if that is binary."""
    opposite: Expr | None = attrs.field(default=None, eq=False)
    """For a test, something plainer than `not` that means the reverse."""

    @property
    def variables(self) -> list[Variable]:
        return [part for part in self.parts if isinstance(part, Variable)]

    @property
    def variable(self) -> Variable | None:
        """The variable that it is, if it is nothing more."""
        only, *rest = self.parts
        return only if isinstance(only, Variable) and not rest else None

    @property
    def width(self) -> int:
        return sum(len(p if isinstance(p, str) else p.hint or "t1") for p in self.parts)

    def giving(self, form: Form) -> Expr:
        return Expr(self.parts, self.level, form, self.operation, self.opposite)

    def renamed(self, merged: Mapping[Variable, Variable]) -> Expr:
        def plainly(expr: Expr) -> Expr:
            parts = (p if isinstance(p, str) else merged.get(p, p) for p in expr.parts)
            return Expr(tuple(parts), expr.level)

        sides = self.operation and (
            plainly(self.operation[0]),
            self.operation[1],
            plainly(self.operation[2]),
        )
        opposite = self.opposite and plainly(self.opposite)
        return Expr(plainly(self).parts, self.level, self.form, sides, opposite)


Code: TypeAlias = Expr | Variable | str | int
"""A `str` is code of our own. Text from anywhere else goes through `quoted` first."""


def code(*pieces: Code, level: Level = Level.ATOM) -> Expr:
    parts: list[str | Variable] = []
    for piece in pieces:
        if isinstance(piece, Expr):
            parts += piece.parts
        else:
            parts.append(str(piece) if isinstance(piece, int) else piece)
    return Expr(tuple(parts), level)


TRUE, FALSE = (code(text).giving(Form.PYTHON) for text in ("True", "False"))


def quoted(text: str) -> str:
    """A string literal in double quotes."""
    return '"' + "".join('\\"' if letter == '"' else repr(letter)[1:-1] for letter in text) + '"'


def grouped(inner: Expr, level: Level) -> Expr:
    """`inner`, fit to stand where an expression of `level` or tighter must."""
    return inner if inner.level >= level else code("(", inner, ")")


def binary(left: Expr, symbol: str, right: Expr) -> Expr:
    level = LEVELS[symbol]
    tighter = Level(level + 1)
    # Powers group to the right, comparisons would chain, and `a / b @ c` is easily misread.
    is_mixed = left.operation and (left.operation[1] == "@") != (symbol == "@")
    on_left = tighter if level in (Level.POWER, Level.COMPARISON) else level
    on_left = tighter if is_mixed and level is Level.PRODUCT else on_left
    spelt = symbol if level is Level.POWER and left.variable else f" {symbol} "
    whole = code(grouped(left, on_left), spelt, grouped(right, tighter))
    return Expr(whole.parts, level, operation=(left, symbol, right))


def unary(symbol: str, operand: Expr) -> Expr:
    return code(symbol, grouped(operand, Level.POWER), level=Level.UNARY)


def negated(test: Expr) -> Expr:
    reverse = test.opposite or code("not ", grouped(test, Level.BIT_OR), level=Level.NOT)
    return Expr(reverse.parts, reverse.level, Form.EITHER, opposite=test)


def conditional(test: Expr, then: Expr, otherwise: Expr) -> Expr:
    then, test = grouped(then, Level.OR), grouped(test, Level.OR)
    return code(then, " if ", test, " else ", otherwise, level=Level.CONDITIONAL)


def assignment(target: Expr, value: Expr) -> Expr:
    """`target = value`, or `target += ...` where the value starts from the target."""
    match value.operation:
        case (left, symbol, right) if left == target and is_augmentable(symbol):
            return code(target, f" {symbol}= ", right)
    return code(target, " = ", value)


def is_augmentable(symbol: str) -> bool:
    return LEVELS[symbol] > Level.COMPARISON and symbol != "@"


def listed(items: Iterable[Code], gap: str = Gap(" ")) -> Expr:
    return code(*[piece for item in items for piece in (",", gap, item)][2:])


def as_tuple(items: Iterable[Code]) -> Expr:
    items = list(items)
    return code("(", listed(items), ",)" if len(items) == 1 else ")")


def call(function: Code, *arguments: Code, **keywords: Code | None) -> Expr:
    named = [code(f"{key}=", value) for key, value in keywords.items() if value is not None]
    return code(function, "(", listed([*arguments, *named]), ")")


def attribute(owner: Expr, name: str) -> Expr:
    return code(grouped(owner, Level.ATOM), f".{name}")


def method(owner: Expr, name: str, *arguments: Code, **keywords: Code | None) -> Expr:
    return call(attribute(owner, name), *arguments, **keywords)


def subscript(owner: Expr, items: Iterable[Code]) -> Expr:
    return code(grouped(owner, Level.ATOM), "[", listed(items, " "), "]")
