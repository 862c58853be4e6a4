"""Runs maths kernels over arrays, and draws their operands."""

import math

import numpy as np

from ir.ops import UFUNCS
from ir.types import TensorType
from lowering.native.maths import Kernel, definitions
from lowering.native.runtime import Table, build

BLOCK = 96
"""Arrays are a whole number of these long, which every tested number of lanes divides."""


def loop_text(kernel):
    """Overwrites the first argument with the kernel of all the arguments."""
    scalar = {4: "float", 8: "double"}[kernel.dtype.itemsize]
    vector = scalar if kernel.lanes == 1 else f"<{kernel.lanes} x {scalar}>"
    operands = range(UFUNCS[kernel.name].arity)
    loads = "".join(
        f"""%data{k} = call ptr @rt.argument(ptr %c, i64 {k})
        %at{k} = getelementptr {scalar}, ptr %data{k}, i64 %i
        %x{k} = load {vector}, ptr %at{k}, align 4
        """
        for k in operands
    )
    return f"""{definitions([kernel])}
    define i32 @entry(ptr %c) {{
    start:
        %n = call i64 @rt.length(ptr %c, i64 0, i64 0)
        br label %body
    body:
        %i = phi i64 [0, %start], [%next, %body]
        {loads}
        %y = call {vector} {kernel.symbol}({", ".join(f"{vector} %x{k}" for k in operands)})
        store {vector} %y, ptr %at0, align 4
        %next = add i64 %i, {kernel.lanes}
        %more = icmp slt i64 %next, %n
        br i1 %more, label %body, label %done
    done:
        ret i32 0
    }}"""


def compiled(kernel):
    types = [TensorType(kernel.dtype, (-1,))] * UFUNCS[kernel.name].arity
    return build(loop_text(kernel), Table(), types, [], writes=[0])


def apply(name, lanes, *operands):
    count = len(operands[0])
    padded = [np.resize(x, count + -count % BLOCK) for x in operands]
    compiled(Kernel(name, operands[0].dtype, lanes))(*padded)
    return padded[0][:count]


def samples(name, dtype, count):
    """Six groups of `count`: any bits, and the places where formulas change or digits cancel."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    largest = math.log(info.max)

    def draw():
        signs = rng.choice([-1, 1], count)
        groups = [
            np.frombuffer(rng.bytes(count * dtype.itemsize), dtype),
            rng.uniform(-1.2, 1.2, count),
            signs * 2 ** rng.uniform(-12, 5, count),
            rng.uniform(-1.5, 1.5, count) * largest,
            signs * (1 + rng.normal(size=count) * 2 ** rng.uniform(-info.nmant, 0, count)),
            np.round(signs * 2 ** rng.uniform(0, info.nmant - 4, count)) * (np.pi / 2),
        ]
        return np.concatenate([group.astype(dtype) for group in groups])

    with np.errstate(all="ignore"):
        operands = [draw() for _ in range(UFUNCS[name].arity)]
        if name == "power":  # Half the exponents give results that spread over the finite range.
            x, y = operands
            x[::2] = abs(x[::2])
            y[::2] = rng.uniform(-1.05, 1.05, 3 * count) * largest / np.log(x[::2])
            y[1::4] = np.round(y[1::4])
        return [np.where(np.isnan(x), np.nan, x).astype(dtype) for x in operands]


def special_values(name, dtype):
    """Every combination of the values at which NumPy's answer is a rule."""
    info = np.finfo(dtype)
    values = [0, info.smallest_subnormal, info.tiny, 0.5, 1, 2, 2.5, 3, 1e10, info.max, np.inf]
    values = np.array([*values, *np.negative(values), np.nan], dtype)
    return [grid.ravel() for grid in np.meshgrid(*[values] * UFUNCS[name].arity)]


def ulps(got, reference):
    """Errors in units of the last place; infinite where just one of the two is NaN."""
    info = np.finfo(got.dtype)
    with np.errstate(all="ignore"):
        rounded = reference.astype(got.dtype)
        unit = np.spacing(np.minimum(abs(rounded), info.max / 1.5))
        error = abs(got.astype(reference.dtype) - reference) / unit
    same = (np.isinf(got) & (got == rounded)) | (np.isnan(got) & np.isnan(reference))
    return np.where(same, 0, np.where(np.isnan(error), np.inf, error))
