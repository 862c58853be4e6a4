"""Products of float32 and float64 matrices, on our own threads so that BLAS's need not spin.

The result is cut into blocks, which are the units of work. For each stretch of the inner axis, that
part of `b` is packed into panels that stay in the second cache, and a few rows of `a` at a time,
which stay in the first, sweep across them. The stretches depend on shapes and strides alone, and
nothing else affects the order of a sum, so the bits are the same however the result is cut.
"""

from __future__ import annotations

from lowering.native.runtime.subset.words import (
    Address,
    Function,
    Record,
    atomic_load,
    clear,
    copy,
    local,
)
from lowering.native.runtime.support.memory import allocate, release
from lowering.native.runtime.support.panels import Kernels, Matrix, to_panels, to_rows
from lowering.native.runtime.support.pool import parallel_for, threads
from lowering.native.runtime.support.products import Operands, matrix_at
from lowering.native.runtime.support.signals import attend

TILE_ROWS, DOT_ROWS = 6, 4
DEPTH = 384
"""The longest stretch of the inner axis."""
PANELS_BYTES = 256 << 10
SLAB_ROWS = 8 * TILE_ROWS
"""As many rows of `a` are copied at once, where they are not contiguous."""
FEW_ROWS, SHALLOW, WIDE_BYTES = 2 * TILE_ROWS, 16, 8 << 10
"""A few rows do not repay packing. They read `b` where it lies, in long shallow strips."""
NARROW, PACKED_ROWS = 64, 32 * TILE_ROWS
"""The block for packed weights. Its width is a multiple of every tile's."""
CHUNK_WORK = 1 << 17
"""Multiplications that are worth handing to another thread."""


class Tiles(Record):
    a: Address
    a_row: int
    b: Address
    b_row: int
    b_panel: int
    out: Address
    out_row: int
    panels: int
    depth: int
    adds: int
    """1 to add to the result, and 0 to overwrite it."""
    upcoming: Address
    pace: int
    """Bytes from `upcoming` to prefetch in each step."""


class Dots(Record):
    a: Address
    a_row: int
    x: Address
    out: Address
    rows: int
    depth: int


class Cut(Record):
    """How a product is done."""

    given: Operands
    kernels: Kernels
    a: Matrix
    b: Matrix
    by_dots: int
    in_place: int
    is_symmetric: int
    height: int
    width: int
    depth: int
    down: int
    across: int
    """With `down`, the number of blocks in a matrix."""
    chunks: int


class Block(Record):
    a: int
    b: int
    out: int
    """With `a` and `b`, where the whole matrices start."""
    top: int
    rows: int
    left: int
    columns: int
    scratch: int


def multiply(given: Operands) -> int:
    kernels, cut = Kernels(given.plan.kernels), local(Cut)
    size = kernels.itemsize
    if not given.k:
        clear(given.out, given.count * given.m * given.n * size)
        return 0
    cut.given, cut.kernels, cut.a, cut.b = given, kernels, local(Matrix), local(Matrix)
    _read_strides(cut, 0, 1)
    # A vector has the same layout as its transpose, so it may be had as `b.T @ a.T`.
    if not given.plan.weights and (
        (given.n == 1 and cut.a.column != size) or (given.m == 1 and cut.b.row == size)
    ):
        given.a, given.b, given.m, given.n = given.b, given.a, given.n, given.m
        _read_strides(cut, 1, 0)
    _choose_blocks(cut)
    return parallel_for(given.context, _multiply_chunk, cut, cut.chunks)


def pack_weights(kernels: Kernels, weights: Matrix, k: int, n: int, target: int) -> None:
    """In the order that they are read in. `target` has room for `n` rounded up to `NARROW`."""
    depth = _even_part(k, DEPTH)
    for left in range(0, n, NARROW):
        for first in range(0, k, depth):
            start = weights.data + first * weights.row + left * weights.column
            panels = target + (left * k + first * NARROW) * kernels.itemsize
            to_panels(kernels, weights, start, min(depth, k - first), min(NARROW, n - left), panels)


def _read_strides(cut: Cut, row_axis: int, column_axis: int) -> None:
    given, size = cut.given, cut.kernels.itemsize
    row, column = given.plan.stack_rank + row_axis, given.plan.stack_rank + column_axis
    cut.a.row, cut.a.column = given.a.strides[row] * size, given.a.strides[column] * size
    cut.b.row, cut.b.column = given.b.strides[row] * size, given.b.strides[column] * size


def _choose_blocks(cut: Cut) -> None:
    given, a, b, size, tile = cut.given, cut.a, cut.b, cut.kernels.itemsize, cut.kernels.width
    # A product with a vector waits for memory, for about as long as four multiplications take.
    work = given.count * max(given.m, 4) * max(given.n, 4) * given.k
    shares = min(threads(), 1 + work // CHUNK_WORK)
    wanted = _pieces(shares, given.count)
    tallest, cut.depth = given.m, _even_part(given.k, DEPTH)
    if given.plan.weights:
        tallest, cut.width = PACKED_ROWS, NARROW
    else:
        cut.by_dots = given.n == 1 and a.column == size
        cut.in_place = given.m <= FEW_ROWS and b.column == size
        cut.is_symmetric = _is_symmetric(cut)
        cut.depth = SHALLOW if cut.in_place and given.n >= NARROW else cut.depth
        widest = WIDE_BYTES // size if cut.in_place else PANELS_BYTES // (cut.depth * size)
        widest = min(widest, max(NARROW, given.n // 8)) if cut.is_symmetric else widest
        # Threads that share columns would each pack them, so a wide result is cut across first.
        across = _pieces(given.n, widest)
        across = _rounded(across, wanted) if across > 1 or given.n > given.m else across
        cut.width = _rounded(_pieces(given.n, across), tile)
    cut.across = _pieces(given.n, cut.width)
    down = _pieces(given.m, tallest)
    if cut.across * down < 4 * wanted and cut.across * down % wanted and given.m > FEW_ROWS:
        down = _rounded(down, wanted)
    cut.height = _rounded(_pieces(given.m, down), TILE_ROWS)
    cut.down = _pieces(given.m, cut.height)
    cut.chunks = min(given.count * cut.down * cut.across, min(1 + work // CHUNK_WORK, 32 * shares))


def _is_symmetric(cut: Cut) -> int:
    """A matrix times its own transpose takes half the work."""
    given = cut.given
    same = given.count == 1 and given.a.data == given.b.data and given.m == given.n
    return same and cut.a.row == cut.b.column and cut.a.column == cut.b.row


def _multiply_chunk(cut: Cut, chunk: int, worker: int) -> int:
    given, block, size = cut.given, local(Block), cut.kernels.itemsize
    room = cut.depth * (SLAB_ROWS + cut.width) + TILE_ROWS * cut.kernels.width
    block.scratch = allocate(given.context, size * (given.k if cut.by_dots else room))
    if not block.scratch:
        return 1
    blocks = given.count * cut.down * cut.across
    for number in range(blocks * chunk // cut.chunks, blocks * (chunk + 1) // cut.chunks):
        index = number // (cut.down * cut.across)
        block.a, block.b = matrix_at(given, given.a, index), matrix_at(given, given.b, index)
        block.out = given.out + index * given.m * given.n * size
        block.top, block.left = (
            number // cut.across % cut.down * cut.height,
            number % cut.across * cut.width,
        )
        block.columns = min(cut.width, given.n - block.left)
        bottom = block.left + block.columns if cut.is_symmetric else given.m
        block.rows = min(cut.height, bottom - block.top)
        if cut.by_dots:
            _multiply_vector(cut, block)
        elif block.rows > 0 and _multiply_block(cut, block):
            return 1
    release(given.context, block.scratch)
    return 0


def _multiply_vector(cut: Cut, block: Block) -> None:
    dots, size = local(Dots), cut.kernels.itemsize
    dots.a, dots.a_row, dots.x = block.a + block.top * cut.a.row, cut.a.row, block.b
    dots.out, dots.rows, dots.depth = block.out + block.top * size, block.rows, cut.given.k
    if cut.b.row != size:
        to_rows(cut.kernels, cut.b, block.b, dots.depth, 1, block.scratch, size)
        dots.x = block.scratch
    cut.kernels.dots(dots)


def _multiply_block(cut: Cut, block: Block) -> int:
    given, kernels, size, tiles = cut.given, cut.kernels, cut.kernels.itemsize, local(Tiles)
    tiles.out_row = given.n * size
    out = block.out + block.top * tiles.out_row + block.left * size
    for first in range(0, given.k, cut.depth):
        if atomic_load(given.context.attention) and attend(given.context):
            return 1
        tiles.depth, tiles.adds = min(cut.depth, given.k - first), first > 0
        last_panel = _find_panels(cut, block, tiles, first)
        for slab in range(0, block.rows, SLAB_ROWS):
            rows = min(SLAB_ROWS, block.rows - slab)
            a = block.a + (block.top + slab) * cut.a.row + first * cut.a.column
            tiles.a, tiles.a_row, tiles.out = a, cut.a.row, out + slab * tiles.out_row
            if cut.a.column != size:
                tiles.a, tiles.a_row = (
                    block.scratch + cut.depth * cut.width * size,
                    cut.depth * size,
                )
                to_rows(kernels, cut.a, a, rows, tiles.depth, tiles.a, tiles.a_row)
            _sweep(cut, block, tiles, rows, last_panel)
    if cut.is_symmetric:
        mirror, above = local(Matrix), min(block.rows, block.left - block.top)
        mirror.row, mirror.column = size, tiles.out_row
        below = block.out + block.left * tiles.out_row + block.top * size
        to_rows(kernels, mirror, out, block.columns, max(above, 0), below, tiles.out_row)
    return 0


def _find_panels(cut: Cut, block: Block, tiles: Tiles, first: int) -> int:
    """Points the tiles at a stretch of `b`, and gives the address of a last panel that is not whole."""
    kernels, size = cut.kernels, cut.kernels.itemsize
    tiles.panels, tiles.b_row = block.columns // kernels.width, kernels.width * size
    tiles.b_panel, whole = tiles.depth * tiles.b_row, tiles.panels * kernels.width
    start = block.b + first * cut.b.row + block.left * cut.b.column
    if cut.given.plan.weights:
        # Weights come from far away, so the next stretch is fetched while this one is in use.
        tiles.b = block.b + (block.left * cut.given.k + first * NARROW) * size
        tiles.upcoming = tiles.b + tiles.depth * NARROW * size
        tiles.pace = _pieces(tiles.b_row, _pieces(block.rows, TILE_ROWS))
    elif cut.in_place:
        to_panels(
            kernels, cut.b, start + whole * size, tiles.depth, block.columns - whole, block.scratch
        )
        tiles.b, tiles.b_row, tiles.b_panel = start, cut.b.row, kernels.width * size
        tiles.upcoming = tiles.b
        return block.scratch
    else:
        to_panels(kernels, cut.b, start, tiles.depth, block.columns, block.scratch)
        tiles.b, tiles.upcoming = block.scratch, block.scratch
    return tiles.b + tiles.panels * tiles.b_panel


def _sweep(cut: Cut, block: Block, tiles: Tiles, rows: int, last_panel: int) -> None:
    """A tile that would overhang the result goes through a buffer."""
    kernels, size, edge = cut.kernels, cut.kernels.itemsize, local(Tiles)
    overhang = block.columns % kernels.width * size
    buffer = block.scratch + cut.depth * (cut.width + SLAB_ROWS) * size
    while rows:
        height = min(rows, TILE_ROWS)
        height -= not kernels.tiles[height]
        Function(kernels.tiles[height])(tiles)
        if overhang:
            out = tiles.out + tiles.panels * kernels.width * size
            copy(edge, tiles, Tiles.size())
            edge.b, edge.b_row, edge.panels = last_panel, kernels.width * size, 1
            edge.out, edge.out_row = buffer, kernels.width * size
            for row in range(height * tiles.adds):
                copy(buffer + row * edge.out_row, out + row * tiles.out_row, overhang)
            Function(kernels.tiles[height])(edge)
            for row in range(height):
                copy(out + row * tiles.out_row, buffer + row * edge.out_row, overhang)
        tiles.a, tiles.out = tiles.a + height * tiles.a_row, tiles.out + height * tiles.out_row
        tiles.upcoming = tiles.upcoming + tiles.panels * tiles.depth * tiles.pace
        rows -= height


def _pieces(total: int, most: int) -> int:
    return (total + most - 1) // most


def _rounded(total: int, unit: int) -> int:
    return _pieces(total, unit) * unit


def _even_part(total: int, most: int) -> int:
    return _pieces(total, _pieces(total, most))
