"""Builtins that work on each element, or along axes."""

from __future__ import annotations

import functools
import math
from operator import add
from typing import Any

import numpy as np

from ir import functions as fn
from ir.symbolic import Sym
from ir.types import F32
from lowering.export.arrays import clip, expm1, isinf, isnan, rint, sqrt
from lowering.tflite.model import Operator
from lowering.tflite.reading.builtins.lengths import dim, dims, integer, integers
from lowering.tflite.reading.builtins.table import ACTIVATIONS, formulas, reads, xp
from lowering.tflite.rules.elementwise import BROADCASTING, SAME_SHAPES
from lowering.tflite.schema import Activation
from passes.recognition import layers

_UFUNCS = {builtin: name for name, builtin in (BROADCASTING | SAME_SHAPES).items()} | {
    "BITWISE_XOR": "bitwise_xor", "RIGHT_SHIFT": "right_shift", "COMPLEX_ABS": "absolute",
    "STABLEHLO_ADD": "add", "STABLEHLO_MULTIPLY": "multiply", "STABLEHLO_MAXIMUM": "maximum",
    "STABLEHLO_MINIMUM": "minimum", "STABLEHLO_SHIFT_LEFT": "left_shift",
}  # fmt: skip
_REDUCTIONS = {
    "SUM": "sum", "MEAN": "mean", "REDUCE_PROD": "prod", "REDUCE_MAX": "max", "REDUCE_MIN": "min",
    "REDUCE_ALL": "all", "REDUCE_ANY": "any",
}  # fmt: skip

formulas(**{builtin: functools.partial(fn.apply, name) for builtin, name in _UFUNCS.items()})
formulas(
    RELU=ACTIVATIONS[Activation.RELU],
    RELU6=ACTIVATIONS[Activation.RELU6],
    RELU_N1_TO_1=ACTIVATIONS[Activation.RELU_N1_TO_1],
    RELU_0_TO_1=lambda x: clip(x, 0, 1),
    LOGISTIC=layers.sigmoid,
    GELU=lambda x, *, approximate: layers.gelu(x, approximate=bool(approximate)),
    LEAKY_RELU=lambda x, *, alpha: layers.leaky_relu(x, alpha=alpha),
    PRELU=lambda x, alpha: fn.where(x >= 0, x, x * alpha),
    ELU=lambda x: fn.where(x < 0, expm1(x), x),
    HARD_SWISH=lambda x: x * clip(x + 3, 0, 6) / 6,
    SOFTMAX=lambda x, *, beta: layers.softmax(x if beta == 1 else x * beta, axis=x.ndim - 1),
    LOG_SOFTMAX=lambda x: fn.FUNCTIONS["scipy.special.log_softmax"].function(x, axis=-1),
    RSQRT=lambda x: 1 / sqrt(x),
    SQUARED_DIFFERENCE=lambda a, b: fn.apply("square", a - b),
    ADD_N=lambda *terms: functools.reduce(add, terms),
    SELECT_V2=fn.where,
    ARG_MAX=lambda x, axis: xp.argmax(x, integer(axis)),
    ARG_MIN=lambda x, axis: xp.argmin(x, integer(axis)),
    RFFT2D=lambda x, lengths: fn.FUNCTIONS["numpy.fft.rfft2"].function(x, dims(lengths)),
)
# Their results are converted to the output's type, as all are.
reads("QUANTIZE DEQUANTIZE DENSIFY")(lambda x: x)


@reads("DIV")
def divide(a: Sym, b: Sym) -> Sym:
    """Integers are rounded towards zero."""
    return a / b if a.dtype.kind in "fc" else (a - fn.apply("fmod", a, b)) // b


@reads("SELECT")
def select(condition: Sym, a: Sym, b: Sym) -> Sym:
    """A vector of conditions picks rows."""
    return fn.where(condition.reshape((*condition.shape, *[1] * (a.ndim - condition.ndim))), a, b)


@reads("CAST")
def cast(x: Sym, *, operator: Operator) -> Sym:
    """It works on the stored integers of a quantised tensor, and saturates floats."""
    (source,), (target,) = operator.inputs, operator.outputs
    if grid := source.quantisation:
        x = (rint(x / grid.scale) + grid.zero_point).astype(source.dtype)
    y = x.astype(target.dtype)
    if x.dtype.kind == "f" and target.dtype.kind in "iu":
        low, high = (y.dtype.type(n) for n in (np.iinfo(y.dtype).min, np.iinfo(y.dtype).max))
        y = fn.where(x <= float(low), low, fn.where(x >= float(high), high, y))
    if grid := target.quantisation:
        y = (y.astype(F32) - grid.zero_point) * grid.scale
    return y


@reads("BITCAST")
def bitcast(x: Sym, *, operator: Operator) -> Sym:
    dtype = operator.outputs[0].dtype
    match x.dtype.str[1:], dtype.str[1:]:
        case "f4", "c8":
            return fn.apply("complex", x[..., 0], x[..., 1])
        case "c8", "f4":
            return fn.stack([x.real, x.imag], -1)
        case "f4", "i4" | "u4":
            return _bits(x)
    if x.dtype != dtype and not (
        x.dtype.itemsize == dtype.itemsize and {x.dtype.kind, dtype.kind} == {*"iu"}
    ):
        raise fn.Unsupported(f"the bits of {x.dtype} cannot be read as {dtype}")
    return x


def _bits(x: Sym) -> Sym:
    """The IR has no op for this, so the exponent and the fraction are worked out."""
    exponent = fn.apply("maximum", fn.apply_all("frexp", x)[1], -125)
    magnitude = ((exponent + 125) << 23) + fn.apply("ldexp", abs(x), 24 - exponent).astype(np.int32)
    magnitude = fn.where(isinf(x), 0x7F800000, fn.where(x == 0, 0, magnitude))
    magnitude = fn.where(isnan(x), 0x7FC00000, magnitude)
    return fn.where(fn.apply("signbit", x), magnitude + np.int32(-(2**31)), magnitude)


@reads(" ".join(_REDUCTIONS))
def reduce(x: Sym, axes: Sym, *, operator: Operator, keep_dims: bool) -> Any:
    name, chosen = _REDUCTIONS[operator.builtin], {a + x.ndim * (a < 0) for a in integers(axes)}
    settings: dict[str, Any] = {"dtype": x.dtype} if name in ("sum", "prod") else {}
    if name in ("max", "min") and not all(
        x.shape[a] != 0 and isinstance(x.shape[a], int) for a in chosen
    ):
        settings["initial"] = extreme(x, highest=name == "min")  # An axis may be empty.
    return getattr(xp, name)(x, tuple(sorted(chosen)), keepdims=bool(keep_dims), **settings)


def extreme(like: Sym, highest: bool) -> Any:
    if like.dtype.kind == "f":
        return math.inf if highest else -math.inf
    return np.iinfo(like.dtype).max if highest else np.iinfo(like.dtype).min


@reads("CUMSUM")
def running_sum(x: Sym, axis: Sym, *, exclusive: bool, reverse: bool) -> Sym:
    rows = fn.moveaxis(x, integer(axis), 0)[:: -1 if reverse else 1]
    sums = xp.cumulative_sum(rows, axis=0, dtype=x.dtype, include_initial=bool(exclusive))
    return fn.moveaxis(sums[: rows.shape[0]][:: -1 if reverse else 1], 0, integer(axis))


@reads("TOPK_V2")
def top(x: Sym, count: Sym) -> tuple[Sym, Sym]:
    """Falling, with the earlier of equal elements first."""
    order = xp.argsort(-x if x.dtype.kind == "f" else ~x, -1, kind="stable")[..., : dim(count)]
    return xp.take_along_axis(x, order, -1), order
