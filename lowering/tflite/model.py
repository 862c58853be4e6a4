"""A TFLite model in memory: what lowering makes, and what is then serialised."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import attrs

from ir.dims import Shape
from ir.errors import Location
from ir.types import Array, DType, TensorType


@attrs.define(eq=False)
class Tensor:
    type: TensorType
    """A length that is not an `int` is dynamic."""
    name: str | None = None
    data: Array | None = None
    """A constant's elements: a view in any layout and dtype, converted only as it is written."""
    default_shape: tuple[int, ...] | None = None
    """What an input has until it is resized. Without one, each dynamic length is 1."""

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def rank(self) -> int:
        return self.type.rank

    @property
    def integers(self) -> tuple[int, ...]:
        """The elements of a constant, such as axes."""
        assert self.data is not None
        return tuple(map(int, self.data.flat))


@attrs.define(eq=False)
class Operator:
    builtin: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    options: dict[str, Any] = attrs.Factory(dict)
    """Fields of the builtin's options. A `Subgraph` stands for its index."""
    location: Location | None = None


@attrs.define(eq=False)
class Subgraph:
    name: str
    inputs: list[Tensor]
    operators: list[Operator]
    outputs: list[Tensor]

    def tensors(self) -> list[Tensor]:
        inner = (x for operator in self.operators for x in operator.inputs + operator.outputs)
        return list(dict.fromkeys((*self.inputs, *inner, *self.outputs)))

    def nested(self) -> Iterator[Subgraph]:
        """The branches and loop bodies in this subgraph, at any depth."""
        for operator in self.operators:
            for option in operator.options.values():
                if isinstance(option, Subgraph):
                    yield option
                    yield from option.nested()


@attrs.define(eq=False)
class Model:
    signatures: list[Subgraph]
    """Each is called by its name, and those of its inputs and outputs."""
    metadata: dict[str, Tensor] = attrs.Factory(dict)

    def subgraphs(self) -> list[Subgraph]:
        return [*self.signatures, *(inner for entry in self.signatures for inner in entry.nested())]
