"""Which NumPy and SciPy functions are written on ops, and what a tracer must know of each."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, TypeAlias, TypeVar

import attrs

Gives: TypeAlias = Literal["new", "array", "view", "write"]
"""How the arrays that NumPy's function gives relate to its arguments.

- `new`: new arrays in row-major order if the arguments are; of rank 0, NumPy scalars.
- `array`: the same, but `ndarray`s at rank 0 too (`np.where`, `np.zeros`).
- `view`: views of the arguments where NumPy can make them. Such a function reaches each result from
  its argument by `Slice`, `Transpose`, `Reshape`, `Broadcast`, `Window` and the `real` and `imag`
  functions alone; a result that took any other op is a new array.
- `write`: nothing; NumPy's writes to its first argument, and ours gives that one's new value.

A weak `Sym` or a dim among the results stands for a Python number.
"""


@attrs.frozen
class Implementation:
    """Takes NumPy's arguments, but for `out=`, with a `Sym` in place of any array or number."""

    name: str
    function: Callable[..., Any]
    gives: Gives
    row_major: bool
    """Whether new results are row-major whenever the arguments are (`x[:, picks]` is not)."""


class Unsupported(Exception):
    """NumPy takes these arguments, but they are not written on ops. Says which, in a few words."""


FUNCTIONS: dict[str, Implementation] = {}
"""By public name: `numpy.linalg.inv`, `numpy.ndarray.flatten`, `scipy.special.expit`."""

Function = TypeVar("Function", bound=Callable[..., Any])


def implements(
    *names: str, gives: Gives = "new", row_major: bool = True
) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        FUNCTIONS.update((name, Implementation(name, function, gives, row_major)) for name in names)
        return function

    return register
