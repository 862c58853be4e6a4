import numpy as np
import pytest

from ir.types import TensorType
from lowering.native.runtime import Table, build
from tests.lowering.native.runtime.programs import entry, run_python

NAMES = {2: "half", 4: "float", 8: "double"}


def converted(x, dtype):
    out = np.zeros(len(x), dtype)
    source, target = NAMES[x.itemsize], NAMES[out.itemsize]
    body = f"""br label %body
    body:
        %i = phi i64 [0, %start], [%next, %body]
        %from = getelementptr {source}, ptr %x0, i64 %i
        %to = getelementptr {target}, ptr %x1, i64 %i
        %x = load {source}, ptr %from
        %y = {"fpext" if x.itemsize == 2 else "fptrunc"} {source} %x to {target}
        store {target} %y, ptr %to
        %next = add i64 %i, 1
        %more = icmp slt i64 %next, {len(x)}
        br i1 %more, label %body, label %done
    done:
        ret i32 0"""
    build(entry(body, 2), Table(), [TensorType.of(x), TensorType.of(out)], [], writes=[1])(x, out)
    return out


@np.errstate(all="ignore")
def check_every_half_and_every_tie():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    for dtype in np.float32, np.float64:
        wide = halves.astype(dtype)
        ties = np.append((wide[1:] + wide[:-1]) / 2, dtype([65520, 1e30, 1e-40]))
        near = np.concatenate([wide, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
        for x, target in (halves, dtype), (near, np.float16):
            got, expected = converted(x, target), x.astype(target)
            assert np.array_equal(got, expected, equal_nan=True)
            assert np.array_equal(np.signbit(got), np.signbit(x))


@pytest.mark.parametrize("cpu", ["host", "baseline"])
def test_conversions_round_as_numpys_do(cpu):
    run_python(f"import {__name__} as here; here.check_every_half_and_every_tie()", TRACER_CPU=cpu)
