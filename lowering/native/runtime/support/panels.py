"""Copies pieces of matrices into the order that the kernels read them in.

A panel is as wide as a tile, and its rows follow each other in memory.
"""

from __future__ import annotations

from lowering.native.runtime.subset.words import Address, Function, Record, Words, clear, local


class Kernels(Record):
    """Those of `microkernels`, for one dtype."""

    itemsize: int
    width: int
    """Of a tile and a panel, in elements."""
    side: int
    """Of the squares that `transpose` takes."""
    tiles: Words
    """By their number of rows. Some are null."""
    dots: Function
    combine: Function
    copy: Function
    transpose: Function
    gather: Function


class Matrix(Record):
    """Its strides count bytes."""

    data: int
    row: int
    column: int


class Move(Record):
    source: Address
    row: int
    column: int
    rows: int
    columns: int
    target: Address
    target_row: int


def to_rows(
    kernels: Kernels, matrix: Matrix, start: int, rows: int, columns: int, target: int, stride: int
) -> None:
    """The piece of the matrix at the address `start` goes to rows that lie `stride` apart."""
    move = local(Move)
    move.row, move.column, move.target_row = matrix.row, matrix.column, stride
    squares = -kernels.side if matrix.row == kernels.itemsize else 0
    top, left = rows & squares, columns & squares
    _move(kernels.transpose, move, start, target, top, left)
    _move(
        kernels.gather,
        move,
        start + left * matrix.column,
        target + left * kernels.itemsize,
        top,
        columns - left,
    )
    _move(
        kernels.gather, move, start + top * matrix.row, target + top * stride, rows - top, columns
    )


def to_panels(
    kernels: Kernels, matrix: Matrix, start: int, rows: int, columns: int, target: int
) -> None:
    """The last panel is filled up with zeros."""
    stride, done = kernels.width * kernels.itemsize, 0
    if matrix.column == kernels.itemsize:
        move, done = local(Move), columns & -kernels.width
        move.row, move.target_row = matrix.row, stride
        _move(kernels.copy, move, start, target, rows, done)
    for first in range(done, columns, kernels.width):
        panel, count = target + first * rows * kernels.itemsize, min(kernels.width, columns - first)
        if count < kernels.width:
            clear(panel, rows * stride)
        to_rows(kernels, matrix, start + first * matrix.column, rows, count, panel, stride)


def _move(kernel: Function, move: Move, source: int, target: int, rows: int, columns: int) -> None:
    if rows and columns:
        move.source, move.target = source, target
        move.rows, move.columns = rows, columns
        kernel(move)
