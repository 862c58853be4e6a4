"""Reading constants: small ones from the text, large ones from the data that came with it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import attrs
import numpy as np
from numpy.typing import ArrayLike

from ir.dims import is_static, static_shape
from ir.errors import ParseError
from ir.ops import Absent, Constant
from ir.text import words
from ir.text.syntax import Syntax, kind_of
from ir.types import TensorType


@attrs.frozen(slots=False)
class Data:
    """The arrays that came with a text. A name says where to look first; the digest decides."""

    arrays: Mapping[str, ArrayLike]

    def read(self, label: str, contents: Syntax, type_: TensorType) -> Constant | Absent:
        if not is_static(type_.shape):
            raise ParseError(f"a constant needs a type without sizes, not {type_}")
        if kind_of(contents) != "attributes":
            return _shown(contents, type_)
        match [item.children for item in contents.children]:
            case [["digest", digest]] if kind_of(digest) == "STRING":
                return self._find(Absent(label, type_, words.unquote(digest)))
        raise ParseError('expected the elements of the constant, or {digest = "..."}')

    def _find(self, wanted: Absent) -> Constant | Absent:
        named = self._constants.get(wanted.name)
        if named and (named.infer(), named.digest) == (wanted.type, wanted.digest):
            return named
        if found := self._by_content.get((wanted.type, wanted.digest)):
            return found
        if named:
            raise ParseError(
                f"the data given for {wanted.name} is a {named.infer()} with the digest "
                f"{named.digest}, so it does not belong to this text",
                hint="use the data that was saved together with the text",
            )
        return wanted

    @cached_property
    def _constants(self) -> dict[str, Constant]:
        return {name: Constant(array) for name, array in self.arrays.items()}

    @cached_property
    def _by_content(self) -> dict[tuple[TensorType, str], Constant]:
        return {(op.infer(), op.digest): op for op in self._constants.values()}


def _shown(contents: Syntax, type_: TensorType) -> Constant:
    shape, items = static_shape(type_.shape), [contents]
    for length in (0,) if 0 in shape else shape:
        if any(kind_of(item) != "array" or len(item.children) != length for item in items):
            raise ParseError(f"expected nested lists of the shape {list(shape)}")
        items = [inner for item in items for inner in item.children]
    if any(kind_of(item) != "LITERAL" for item in items):
        raise ParseError(f"expected a number for each element of {type_}")
    elements = np.array([words.read_scalar(item, type_.dtype) for item in items], type_.dtype)
    try:
        return Constant(elements.reshape(shape))
    except ValueError:
        raise ParseError(f"NumPy has no array of the type {type_}") from None
