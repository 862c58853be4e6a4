"""Reading the positions of taps as windows that slide over an image."""

from __future__ import annotations

import attrs
import numpy as np

from ir import functions as fn
from ir.dims import Dim, Shape, is_static
from ir.ops import Slice, Span
from ir.symbolic import Sym, emit
from ir.types import Array
from passes.recognition.layers import Pair
from passes.recognition.taps import probed

BATCH, HEIGHT, WIDTH, CHANNELS = range(4)


@attrs.frozen
class Sweep:
    """Along one axis, output `i` reads `start + i * stride + k * dilation` for `k < taps`."""

    length: int = 1
    start: int = 0
    outputs: int = 1
    stride: int = 1
    taps: int = 1
    dilation: int = 1

    @property
    def is_free(self) -> bool:
        return self.outputs == self.length

    @property
    def is_summed(self) -> bool:
        return self.taps == self.length

    @property
    def needs_cropping(self) -> bool:
        return bool(self.start) or self.length - self.reach >= self.stride

    @property
    def reach(self) -> int:
        return (self.outputs - 1) * self.stride + (self.taps - 1) * self.dilation + 1


@attrs.frozen(eq=False)
class Geometry:
    axes: tuple[int, ...]
    """The source's axis for batch, height, width and channels; new ones count on from its rank."""
    sweeps: tuple[Sweep, ...]
    """For these four."""
    order: tuple[int, ...]
    """The four from the slowest to the fastest, as the rows of the result run through them."""
    tap_grid: Array
    """Where in the kernel each tap lies, on the four axes."""
    row_channel: Array

    def _spatial(self, name: str) -> Pair:
        return getattr(self.sweeps[HEIGHT], name), getattr(self.sweeps[WIDTH], name)

    @property
    def size(self) -> Pair:
        return self._spatial("taps")

    @property
    def outputs(self) -> Pair:
        return self._spatial("outputs")

    @property
    def strides(self) -> Pair:
        return self._spatial("stride")

    @property
    def dilations(self) -> Pair:
        return self._spatial("dilation")

    def kernel(self, rows: Array) -> Array:
        """Weights for each tap as `[rows, height, width, channels]`: a view, where one will do."""
        counts = [sweep.taps for sweep in self.sweeps]
        if (order := _grid_order(self.tap_grid, counts)) is None:
            rows, order = rows[:, np.lexsort(self.tap_grid[::-1])], tuple(range(4))
        kernel = rows.reshape(len(rows), *(counts[axis] for axis in order[1:]))
        return kernel.transpose(np.argsort(order))

    def image(self, source: Sym) -> Sym:
        """The part of the source that is read, as `[batch, height, width, channels]`."""
        x = fn.reshaped(source, source.shape + (1,) * (4 - source.ndim))
        x = fn.transpose(x, self.axes)
        spans = (
            Span(sweep.start, sweep.reach) if sweep.needs_cropping else Span(0, n)
            for sweep, n in zip(self.sweeps, x.shape)
        )
        return emit(Slice(tuple(spans)), x)


def _progression(values: Array) -> tuple[int, int, int] | None:
    """The first, the number and the step of the distinct values, if they are evenly spaced."""
    distinct = np.unique(values)
    steps = np.unique(np.diff(distinct)).tolist() or [1]
    return (int(distinct[0]), len(distinct), steps[0]) if len(steps) == 1 else None


def fit(source: Shape, positions: Array, sums_channels: bool) -> Geometry | None:
    """The geometry in which each row of `positions` lists one output's taps, if there is one."""
    shape = probed(source) + (1,) * (4 - len(source))
    if positions.min() < 0:
        return None
    corners = positions.min(axis=1)
    if not all(np.array_equal(tap, corners + (tap[0] - corners[0])) for tap in positions.T):
        return None
    rows = _coordinates(corners, shape)
    taps = _coordinates(positions[0], shape) - rows[:, :1]
    sweeps = []
    for n, along_rows, along_taps in zip(shape, rows, taps):
        outer, inner = _progression(along_rows), _progression(along_taps)
        if not outer or not inner or inner[0] or along_rows.max() + along_taps.max() >= n:
            return None
        sweeps.append(Sweep(n, *outer, *inner[1:]))
    axes = _roles(source, sweeps, sums_channels)
    kernel = [sweep.taps for sweep in sweeps]
    if not axes or not len(np.unique(positions[0])) == taps.shape[1] == np.prod(kernel):
        return None
    chosen = tuple(sweeps[axis] for axis in axes)
    for along_rows, sweep in zip(rows, sweeps):
        along_rows[:] = (along_rows - sweep.start) // sweep.stride
    grid = [rows[axis] for axis in axes]
    if (order := _grid_order(grid, [sweep.outputs for sweep in chosen])) is None:
        return None
    tap_grid = np.array([taps[axis] // sweeps[axis].dilation for axis in axes])
    return Geometry(axes, chosen, order, tap_grid, grid[CHANNELS].copy())


def _coordinates(positions: Array, shape: tuple[int, ...]) -> Array:
    """As `np.unravel_index`, in half the memory: these arrays outweigh a small model."""
    coordinates = np.empty((len(shape), len(positions)), positions.dtype)
    for axis, n in reversed(list(enumerate(shape))):
        positions, coordinates[axis] = np.divmod(positions, n)
    return coordinates


def _roles(shape: Shape, sweeps: list[Sweep], sums_channels: bool) -> tuple[int, ...] | None:
    """The likeliest axes for batch, height, width and channels that fit what is read."""
    lengths: tuple[Dim, ...] = shape + (1,) * (4 - len(shape))
    for channels in {4: (3, 1, 0), 3: (2, 0, 1, 3)}.get(len(shape), (1, 0, 3)):
        if sweeps[channels].is_summed if sums_channels else sweeps[channels].is_free:
            for batch in (0, 3, 2):
                others = [axis for axis in range(4) if axis not in (batch, channels)]
                fixed = is_static(lengths[axis] for axis in (*others, channels))
                if batch != channels and sweeps[batch].is_free and fixed:
                    return batch, *others, channels
    return None


def _grid_order(grid: Array | list[Array], counts: list[int]) -> tuple[int, ...] | None:
    """The order of axes in which the columns of `grid` run through all its points, if they do."""
    periods = [int(np.argmax(along != 0)) for along in grid]
    moving = iter(sorted((a for a in range(4) if counts[a] > 1), key=lambda a: -periods[a]))
    order = tuple(next(moving) if counts[axis] > 1 else axis for axis in range(4))
    flat = np.ravel_multi_index(tuple(grid[a] for a in order), [counts[axis] for axis in order])
    return order if np.array_equal(flat, np.arange(np.prod(counts))) else None
