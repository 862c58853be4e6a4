"""The instruction for each kind of pure term."""

from __future__ import annotations

import struct
from collections.abc import Sequence

from ir.types import DType
from lowering.native.llvm.text import Register, Text, scalar_type
from lowering.native.loops.terms import Term, number

# For floats, for signed integers, and for unsigned ones and booleans.
_BINARY = {
    "add": ("fadd", "add", "add"),
    "subtract": ("fsub", "sub", "sub"),
    "multiply": ("fmul", "mul", "mul"),
    "divide": ("fdiv", "sdiv", "udiv"),
    "remainder": ("", "srem", "urem"),
    "and": ("", "and", "and"),
    "or": ("", "or", "or"),
    "xor": ("", "xor", "xor"),
    "shift_left": ("", "shl", "shl"),
    "shift_right": ("", "ashr", "lshr"),
    "less": ("fcmp olt", "icmp slt", "icmp ult"),
    "less_equal": ("fcmp ole", "icmp sle", "icmp ule"),
    "equal": ("fcmp oeq", "icmp eq", "icmp eq"),
    "not_equal": ("fcmp une", "icmp ne", "icmp ne"),
}
_INTRINSICS = {
    **{name: (name, "", "") for name in ("sqrt", "fabs", "floor", "ceil", "trunc", "rint")},
    "copysign": ("copysign", "", ""),
    "multiply_add": ("fmuladd", "", ""),
    "minimum": ("", "smin", "umin"),
    "maximum": ("", "smax", "umax"),
    "count_bits": ("", "ctpop", "ctpop"),
    "leading_zeros": ("", "ctlz", "ctlz"),
}


def constant(term: Term) -> Register:
    value, scalar = number(term), scalar_type(term.dtype)
    if term.dtype.kind == "f":
        return Register(f"0x{struct.pack('>d', value).hex()}", scalar)
    return Register(str(int(value)), scalar)


def compute(text: Text, term: Term, args: Sequence[Register]) -> Register:
    kind, given, scalar = term.kind, term.args[0].dtype, scalar_type(term.dtype)
    column = "fi".find(given.kind)
    match kind:
        case "select":
            return text.select(*args)
        case "convert":
            return _convert(text, args[0], given, term.dtype)
        case "bits":
            return text.convert("bitcast", args[0], scalar)
        case "negative":
            return text.pure(f"fneg {args[0]}", scalar, args[0].lanes)
        case "half":
            lanes = args[0].lanes // 2
            return text.shuffle(args[0], range(term.detail * lanes, (term.detail + 1) * lanes))
        case "wraps":
            result = text.run(
                f"call {{i64, i1}} @llvm.umul.with.overflow({args[0]}, {args[1]})", ""
            )
            return text.run(f"extractvalue {{i64, i1}} {result.name}, 1", scalar)
    if kind in _BINARY:
        return text.binary(_BINARY[kind][column], args[0], args[1], scalar)
    flags = ["i1 0"] if kind == "leading_zeros" else []
    return call(text, f"@llvm.{_INTRINSICS[kind][column]}", text.widened(*args), flags)


def call(text: Text, symbol: str, args: Sequence[Register], flags: Sequence[str] = ()) -> Register:
    listed = ", ".join([*map(str, args), *flags])
    return text.pure(f"call {args[0].type} {symbol}({listed})", args[0].scalar, args[0].lanes)


def _convert(text: Text, x: Register, given: DType, wanted: DType) -> Register:
    scalar, grows = scalar_type(wanted), wanted.itemsize > given.itemsize or given.kind == "b"
    if scalar == x.scalar:
        return x
    if given.kind == wanted.kind == "f":
        return text.convert("fpext" if grows else "fptrunc", x, scalar)
    if given.kind == "f":
        # Out of range, the result is poison, which no later test of an index could tame.
        result = text.convert("fptosi" if wanted.kind == "i" else "fptoui", x, scalar)
        return text.pure(f"freeze {result}", scalar, x.lanes)
    if wanted.kind == "f":
        return text.convert("sitofp" if given.kind == "i" else "uitofp", x, scalar)
    return text.convert(("sext" if given.kind == "i" else "zext") if grows else "trunc", x, scalar)
