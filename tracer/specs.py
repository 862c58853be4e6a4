"""Specs: the type of an argument, without its data."""

from __future__ import annotations

import re
from typing import TypeAlias

import attrs

from ir.bounds import INT_MAX
from ir.errors import ParseError
from ir.types import DTYPE_NAMES, DTYPES, DType, as_dtype

Length: TypeAlias = int | str | None
"""A number, the name of a size that specs share, or `None` for a size of its own."""

_DTYPES = {**DTYPES, **{dtype.name: dtype for dtype in DTYPES.values()}}
_FORM = re.compile(r"\s*(\w+)\s*\[([^\[\]]*)\]\s*")
_EXAMPLES = 'write a dtype and a shape, as in "f32[batch, 784]", or "f32[]" for a scalar'


@attrs.frozen(repr=False)
class Spec:
    dtype: DType = attrs.field(converter=as_dtype)
    shape: tuple[Length, ...] = ()

    def __str__(self) -> str:
        lengths = ("?" if length is None else str(length) for length in self.shape)
        return f"{DTYPE_NAMES[self.dtype]}[{', '.join(lengths)}]"

    def __repr__(self) -> str:
        return f"spec({str(self)!r})"


def spec(text: str) -> Spec:
    """The type of an array, to trace with in place of an example.

    A size that has a name is the same wherever that name appears; `?` is a size of its own.

    >>> spec("float32[batch, 784]")
    spec('f32[batch, 784]')
    """
    if not isinstance(text, str) or not (form := _FORM.fullmatch(text)):
        raise ParseError(f"{text!r} is not a spec", hint=_EXAMPLES)
    name, shape = form.groups()
    if (dtype := _DTYPES.get(name.lower())) is None:
        raise ParseError(
            f"unknown dtype {name!r} in the spec {text!r}",
            hint=f"use one of {', '.join(DTYPES)}, or NumPy's name for it, such as float32",
        )
    words = [word.strip() for word in shape.split(",")]
    if not words[-1]:  # No axes, or a trailing comma.
        words.pop()
    return Spec(dtype, tuple(_length(word, text) for word in words))


def _length(word: str, text: str) -> Length:
    if word in ("?", "None"):
        return None
    if word.isidentifier():
        return word
    if re.fullmatch(r"[0-9]{1,19}", word) and int(word) <= INT_MAX:
        return int(word)
    raise ParseError(
        f"{word!r} is not a size, in the spec {text!r}",
        hint="give every axis a length such as 784, a name such as batch, or ? for any length",
    )
