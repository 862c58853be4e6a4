import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ir.errors import Error
from ir.types import I64
from lowering.native.runtime import Table
from lowering.native.runtime.host import thread_count
from tests.lowering.native.runtime.programs import in_parallel, run_python

COUNT = "%old = atomicrmw add ptr %at, i64 1 seq_cst\nret i32 0"
MEET = """store i64 %worker, ptr %at
    %joined = atomicrmw add ptr @arrived, i64 1 seq_cst
    %all = call i64 @rt.threads()
    br label %wait
wait:
    %now = load atomic i64, ptr @arrived seq_cst, align 8
    %few = icmp slt i64 %now, %all
    br i1 %few, label %wait, label %done
done:
    ret i32 0
}
@arrived = internal global i64 0
define internal void @nothing() {
    ret void"""
"""Ends only if every thread takes a chunk."""
ENDLESS = """br label %again
again:
    %status = call i32 @rt.poll(ptr %c)
    %calm = icmp eq i32 %status, 0
    br i1 %calm, label %again, label %stop
stop:
    ret i32 %status"""


@pytest.mark.parametrize("threads", [1, 2, 8])
def test_each_chunk_runs_once(threads, set_threads):
    set_threads(threads)
    run = in_parallel(COUNT)
    for chunks in 0, 1, 2, 7, 1000:
        counts = np.zeros(chunks, int)
        for _ in range(50):
            run(counts)
        assert np.all(counts == 50)


def test_concurrent_and_nested_callers_all_finish(set_threads):
    set_threads(3)
    nested = in_parallel(f"""%status = call i32 @rt.parallel_for(ptr %c, ptr @inner, ptr %at, i64 5)
        ret i32 %status
    }}
    define internal i32 @inner(ptr %at, i64 %chunk, i64 %worker) {{
        {COUNT}""")

    def work(_):
        counts = np.zeros(64, int)
        for _ in range(200):
            nested(counts)
        return np.all(counts == 1000)

    with ThreadPoolExecutor(4) as executor:
        assert all(executor.map(work, range(4)))


@pytest.mark.parametrize("threads", [1, 4])
def test_the_first_failing_chunk_is_the_one_reported(threads, set_threads):
    set_threads(threads)
    table = Table()
    table.check(lambda details: IndexError(*details), [I64])
    task = """%value = load i64, ptr %at
        %fine = icmp slt i64 %value, 2400
        br i1 %fine, label %done, label %fail
    fail:
        %status = call i32 @rt.fail(ptr %c, i64 0, i64 %chunk, ptr %at)
        ret i32 %status
    done:
        ret i32 0"""
    run = in_parallel(task, table)
    for _ in range(20):
        with pytest.raises(IndexError, match=r"^2400$"):
            run(np.arange(10_000))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_all_threads_work_before_and_after_fork_and_then_sleep():
    output = run_python(
        f"""
        import time
        def meet():
            workers = np.zeros(3, int)
            in_parallel({MEET!r})(workers)
            print(sorted(workers.tolist()), flush=True)
        meet()
        if not os.fork():
            meet()
            sys.exit()
        assert os.wait()[1] == 0
        spent = time.process_time()
        time.sleep(0.3)
        print(time.process_time() - spent < 0.1)
        meet()
        """,
        TRACER_NUM_THREADS="3",
        OPENBLAS_NUM_THREADS="1",
    )
    assert output.split("\n") == ["[0, 1, 2]", "[0, 1, 2]", "True", "[0, 1, 2]"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs setitimer")
@pytest.mark.parametrize("chunks", [1, 4])
def test_a_signal_ends_an_endless_loop(chunks, set_threads):
    set_threads(4)
    run, previous = in_parallel(ENDLESS), signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(2):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.05)
                run(np.zeros(chunks, int))
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_python_exits_while_a_daemon_thread_is_in_compiled_code():
    source = f"""
        import threading, time
        run = in_parallel({ENDLESS!r})
        threading.Thread(target=run, args=[np.zeros(2, int)], daemon=True).start()
        kept = counting()(100_000)
        time.sleep(0.05)
        print("done")
    """
    assert run_python(source) == "done"


@pytest.mark.parametrize("asked", ["0", "-1", "many", "1.5"])
def test_a_bad_number_of_threads_is_an_error(asked, monkeypatch):
    monkeypatch.setenv("TRACER_NUM_THREADS", asked)
    with pytest.raises(Error, match="TRACER_NUM_THREADS"):
        thread_count()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_number_of_threads_follows_the_affinity(monkeypatch):
    monkeypatch.delenv("TRACER_NUM_THREADS", raising=False)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        assert thread_count() == 1
    finally:
        os.sched_setaffinity(0, cores)
