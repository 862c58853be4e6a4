"""The innermost loops of matrix products, as LLVM text for the host's vectors.

All strides here count bytes. Each kernel takes one record, which `support.gemm` describes.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator

from ir.types import DType
from lowering.native.runtime.engine import LOCK, Code
from lowering.native.runtime.host import Cpu, host
from lowering.native.runtime.subset.words import Record, Words
from lowering.native.runtime.support.gemm import DOT_ROWS, TILE_ROWS, Dots, Tiles
from lowering.native.runtime.support.panels import Kernels, Move


@functools.cache
def kernels(dtype: DType) -> Kernels:
    writer = Writer(host(), dtype)
    text = writer.module()
    with LOCK:
        code = Code(text, lambda: text)
        addresses = {name: code.address(name) for name in ("copy", "transpose", "gather", "dots")}
        tiles = Words.static(8 * (TILE_ROWS + 1))
        for rows in _HEIGHTS:
            tiles[rows] = code.address(f"tiles{rows}")
        code.keep_forever()
    sizes = {"itemsize": dtype.itemsize, "width": writer.width, "side": writer.side}
    return Kernels.static(Kernels.size()).fill(tiles=tiles, **sizes, **addresses)


_HEIGHTS = (1, 2, 4, TILE_ROWS)


class Writer:
    def __init__(self, cpu: Cpu, dtype: DType) -> None:
        self.cpu, self.size, self.lanes = cpu, dtype.itemsize, cpu.lanes(dtype)
        self.scalar = {4: "float", 8: "double"}[self.size]
        self.vector = f"<{self.lanes} x {self.scalar}>"
        # A tile's sums take three quarters of the registers.
        self.width = self.lanes * cpu.vector_registers // 8
        self.side = min(self.lanes, 32 // self.size)
        self.lines: list[str] = []
        self.slots_line = 0

    def module(self) -> str:
        for rows in _HEIGHTS:
            with self.function(f"tiles{rows}", Tiles):
                self.tiles(rows)
        for name, record in {"dots": Dots, "copy": Move, "transpose": Move, "gather": Move}.items():
            with self.function(name, record):
                getattr(self, name)()
        return "\n".join(self.lines)

    def tiles(self, rows: int) -> None:
        """`rows` of the result, a panel at a time, with the sums in registers."""
        offsets = range(0, self.width * self.size, self.cpu.vector_bytes)
        with self.loop("%panels") as panel:
            sums = [[self.zeroed() for _ in offsets] for _ in range(rows)]
            b = self.at("%b", (panel, "%b_panel"))
            upcoming = self.at("%upcoming", (self.emit(f"mul i64 {panel}, %depth"), "%pace"))
            with self.loop("%depth") as k:
                self.lines.append(
                    f"call void @llvm.prefetch(ptr {self.at(upcoming, (k, '%pace'))}, i32 0, i32 2, i32 1)"
                )
                factors = [self.load(self.at(b, (k, "%b_row"), (1, offset))) for offset in offsets]
                for row, row_sums in enumerate(sums):
                    a = self.splat(self.at("%a", (row, "%a_row"), (k, self.size)))
                    for total, factor in zip(row_sums, factors):
                        self.add_product(total, a, factor)
            out = self.at("%out", (panel, self.width * self.size))
            places = {
                total: self.at(out, (row, "%out_row"), (1, offset))
                for row, row_sums in enumerate(sums)
                for total, offset in zip(row_sums, offsets)
            }
            with self.loop("%adds"):
                for total, place in places.items():
                    self.store(
                        self.emit(f"fadd {self.vector} {self.load(total)}, {self.load(place)}"),
                        total,
                    )
            for total, place in places.items():
                self.store(self.load(total), place)

    def dots(self) -> None:
        """Rows times a vector, several at once. The last row repeats to fill the last group."""
        step, last = 2 * self.lanes, self.emit("sub i64 %rows, 1")
        whole = self.emit(f"and i64 %depth, {-step}")
        with self.loop("%rows", DOT_ROWS) as first:
            numbers = [self.emit(f"add i64 {first}, {row}") for row in range(DOT_ROWS)]
            numbers = [self.emit(f"call i64 @llvm.smin(i64 {row}, i64 {last})") for row in numbers]
            starts = [self.at("%a", (row, "%a_row")) for row in numbers]
            sums = [[self.zeroed(), self.zeroed(), self.zeroed(self.scalar)] for _ in starts]

            def advance(part: int, k: str, offset: int, type_: str) -> None:
                x = self.load(self.at("%x", (k, self.size), (1, offset)), type_)
                for start, parts in zip(starts, sums):
                    a = self.load(self.at(start, (k, self.size), (1, offset)), type_)
                    self.add_product(parts[part], a, x, type_)

            with self.loop(whole, step) as k:
                for part in 0, 1:
                    advance(part, k, part * self.cpu.vector_bytes, self.vector)
            with self.loop("%depth", start=whole) as k:
                advance(2, k, 0, self.scalar)
            for row, (even, odd, rest) in zip(numbers, sums):
                both = self.emit(f"fadd {self.vector} {self.load(even)}, {self.load(odd)}")
                operands = f"{self.scalar} {self.load(rest, self.scalar)}, {self.vector} {both}"
                total = self.emit(
                    f"call reassoc {self.scalar} @llvm.vector.reduce.fadd({operands})"
                )
                self.store(total, self.at("%out", (row, self.size)), self.scalar)

    def copy(self) -> None:
        """Contiguous rows into whole panels, in the order that they lie in memory."""
        strip = f"<{self.width} x {self.scalar}>"
        with self.loop("%rows") as row, self.loop("%columns", self.width) as column:
            value = self.load(self.at("%source", (row, "%row"), (column, self.size)), strip)
            panel = self.at("%target", (self.emit(f"mul i64 {column}, %rows"), self.size))
            self.store(value, self.at(panel, (row, "%target_row")), strip)

    def transpose(self) -> None:
        """Contiguous columns into rows, by whole squares."""
        side, line = self.side, f"<{self.side} x {self.scalar}>"
        with self.loop("%columns", side) as column, self.loop("%rows", side) as row:
            source = self.at("%source", (row, self.size), (column, "%column"))
            lines = [self.load(self.at(source, (k, "%column")), line) for k in range(side)]
            for bit in (1, 2, 4)[: side.bit_length() - 1]:
                # Swaps this bit of the line's number with the same bit of the lane's.
                picks = [
                    [k & ~bit | own | side * bool(k & bit) for k in range(side)] for own in (0, bit)
                ]
                masks = [
                    f"<{side} x i32> <{', '.join(f'i32 {k}' for k in pick)}>" for pick in picks
                ]
                lines = [
                    self.emit(
                        f"shufflevector {line} {lines[k & ~bit]}, {line} {lines[k | bit]}, {masks[bool(k & bit)]}"
                    )
                    for k in range(side)
                ]
            target = self.at("%target", (row, "%target_row"), (column, self.size))
            for k, value in enumerate(lines):
                self.store(value, self.at(target, (k, "%target_row")), line)

    def gather(self) -> None:
        """Any strides into rows."""
        with self.loop("%rows") as row, self.loop("%columns") as column:
            value = self.load(self.at("%source", (row, "%row"), (column, "%column")), self.scalar)
            self.store(
                value, self.at("%target", (row, "%target_row"), (column, self.size)), self.scalar
            )

    @contextlib.contextmanager
    def function(self, name: str, record: type[Record]) -> Iterator[None]:
        """Each field is loaded into a value of its name."""
        self.lines.append(f"define void @{name}(ptr %record) nounwind {{")
        for field, (offset, kind) in record.fields().items():
            type_ = "i64" if kind is int else "ptr"
            self.lines.append(f"%{field} = load {type_}, ptr {self.at('%record', (1, offset))}")
        self.slots_line = len(self.lines) - 1
        yield
        self.lines.append("ret void\n}")

    @contextlib.contextmanager
    def loop(self, stop: str, step: int = 1, start: str = "0") -> Iterator[str]:
        counter, label = self.slot("i64"), f"loop{len(self.lines)}"
        self.lines.append(f"store i64 {start}, ptr {counter}\nbr label %{label}\n{label}:")
        index = self.load(counter, "i64")
        more = self.emit(f"icmp slt i64 {index}, {stop}")
        self.lines.append(f"br i1 {more}, label %{label}.body, label %{label}.end\n{label}.body:")
        yield index
        self.store(self.emit(f"add nsw i64 {index}, {step}"), counter, "i64")
        self.lines.append(f"br label %{label}\n{label}.end:")

    def slot(self, type_: str) -> str:
        name = f"%slot{len(self.lines)}"
        self.lines[self.slots_line] += f"\n{name} = alloca {type_}"
        return name

    def zeroed(self, type_: str | None = None) -> str:
        name = self.slot(type_ or self.vector)
        self.store("zeroinitializer", name, type_)
        return name

    def add_product(self, total: str, a: str, b: str, type_: str | None = None) -> None:
        type_ = type_ or self.vector
        operands = ", ".join(f"{type_} {value}" for value in (a, b, self.load(total, type_)))
        self.store(self.emit(f"call {type_} @llvm.fmuladd({operands})"), total, type_)

    def splat(self, place: str) -> str:
        value = self.load(place, f"<1 x {self.scalar}>")
        one = f"<1 x {self.scalar}>"
        return self.emit(
            f"shufflevector {one} {value}, {one} poison, <{self.lanes} x i32> zeroinitializer"
        )

    def at(self, base: str, *terms: tuple[int | str, int | str]) -> str:
        for count, stride in terms:
            base = self.emit(
                f"getelementptr i8, ptr {base}, i64 {self.emit(f'mul i64 {count}, {stride}')}"
            )
        return base

    def load(self, place: str, type_: str | None = None) -> str:
        return self.emit(f"load {type_ or self.vector}, ptr {place}, align {self.size}")

    def store(self, value: str, place: str, type_: str | None = None) -> None:
        self.lines.append(f"store {type_ or self.vector} {value}, ptr {place}, align {self.size}")

    def emit(self, instruction: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {instruction}")
        return f"%v{len(self.lines) - 1}"
