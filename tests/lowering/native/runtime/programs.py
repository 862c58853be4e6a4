"""Small programs in the runtime's calling convention."""

import os
import subprocess
import sys
import textwrap

import numpy as np

from ir.types import I64, TensorType
from lowering.native.runtime import Table, build

SCALAR, VECTOR = TensorType(I64), TensorType(I64, (-1,))


def entry(body, arguments=1):
    """`%x0`, `%x1`, ... are the arguments' data."""
    loads = "".join(f"%x{k} = call ptr @rt.argument(ptr %c, i64 {k})\n" for k in range(arguments))
    return f"define i32 @entry(ptr %c) {{\nstart:\n{loads}{body}\n}}\n"


def counting(reserve="%n"):
    """`arange(n)`, for `n >= 1`, in a block of `reserve` elements."""
    body = f"""%n = load i64, ptr %x0
        %bytes = mul i64 {reserve}, 8
        %out = call ptr @rt.allocate(ptr %c, i64 %bytes)
        %failed = icmp eq ptr %out, null
        br i1 %failed, label %fail, label %fill
    fail:
        ret i32 1
    fill:
        %i = phi i64 [0, %start], [%next, %fill]
        %at = getelementptr i64, ptr %out, i64 %i
        store i64 %i, ptr %at
        %next = add i64 %i, 1
        %more = icmp slt i64 %next, %n
        br i1 %more, label %fill, label %done
    done:
        call void @rt.result(ptr %c, i64 0, ptr %out, ptr %x0)
        ret i32 0"""
    run = build(entry(body), Table(), [SCALAR], [VECTOR])
    return lambda n: run(np.array(n))[0]


def in_parallel(task, table=None):
    """Runs a task's body for each element of a vector, with `%c`, `%chunk`, `%worker` and `%at`."""
    text = f"""define internal i32 @task(ptr %c, i64 %chunk, i64 %worker) {{
        %data = call ptr @rt.argument(ptr %c, i64 0)
        %at = getelementptr i64, ptr %data, i64 %chunk
        {task}
    }}"""
    body = """%n = call i64 @rt.length(ptr %c, i64 0, i64 0)
        %status = call i32 @rt.parallel_for(ptr %c, ptr @task, ptr %c, i64 %n)
        ret i32 %status"""
    return build(text + entry(body), table or Table(), [VECTOR], [], writes=[0])


def addresses(*values):
    """Native code gets its structures from the tests as vectors of words."""
    return np.array([v.ctypes.data if isinstance(v, np.ndarray) else v for v in values], np.int64)


def forwarding(table, call, count, before=""):
    """A program that makes one call, whose operands `%x0`, `%x1`, ... are vectors of words."""
    text = entry(f"{before}\n%status = call i32 {call}\nret i32 %status", count)
    return build(text, table, [VECTOR] * count, [])


def call_with(table, arrays):
    """`rt.call` of the first slot, on operands and on results that have their memory."""
    shapes = [np.array([*array.shape, 0]) for array in arrays]
    records = addresses(*(word for pair in zip(arrays, shapes) for word in pair))
    forwarding(table, "@rt.call(ptr %c, i64 0, ptr %x0)", 1)(records)


def run_python(source, **environment):
    """The output of a script, which has this module's names and must exit cleanly."""
    script = f"from {__name__} import *\n{textwrap.dedent(source)}"
    command, env = [sys.executable, "-c", script], os.environ | environment
    done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
