import gc
import pickle
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ir.types import DTYPES, I64, TensorType
from lowering.native.runtime import Table, build
from lowering.native.runtime.support import memory
from tests.lowering.native.runtime.programs import SCALAR, VECTOR, counting, entry, run_python


@pytest.fixture
def traced_bytes():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()


@pytest.mark.parametrize("length", [1, 5, 100_000])
def test_a_result_is_an_ordinary_array_that_outlives_its_program(length):
    result = counting()(length)
    gc.collect()
    assert type(result) is np.ndarray and result.base is None
    assert result.flags.owndata and result.flags.writeable and result.flags.c_contiguous
    assert np.array_equal(pickle.loads(pickle.dumps(result)), np.arange(length))
    result.resize(length + 3, refcheck=False)
    assert np.array_equal(result, [*range(length), 0, 0, 0])


def test_a_large_block_is_reused_once_its_array_is_gone_and_not_before():
    count = counting()
    first = count(123_456)
    address = first.ctypes.data
    second = count(123_456)
    assert not np.shares_memory(first, second)
    del first
    assert count(123_456).ctypes.data == address


def test_a_short_result_does_not_pin_its_long_block(traced_bytes):
    count = counting(reserve=1_000_000)
    results = [count(3) for _ in range(20)]
    assert traced_bytes() < 20_000_000
    assert np.array_equal(results, [[0, 1, 2]] * 20)


def test_spare_blocks_make_way_for_other_sizes(traced_bytes):
    count = counting()
    for length in range(1_000_000, 2_000_000, 100_000):
        count(length)
    assert traced_bytes() < 8 * 2_000_000 + 2 * memory.HARMLESS_SPARE_BYTES


@pytest.mark.parametrize("length", [2**52, 2**59, 2**61 - 1])
def test_a_failed_allocation_is_a_memory_error(length):
    with pytest.raises(MemoryError):
        counting()(length)


@pytest.mark.parametrize("status", [0, 1])
def test_every_exit_releases_the_blocks(status, traced_bytes):
    body = f"%block = call ptr @rt.allocate(ptr %c, i64 10000)\nret i32 {status}"
    run, before = build(entry(body, 0), Table(), [], []), traced_bytes()
    for _ in range(1000):
        try:
            run()
        except MemoryError:
            assert status
    assert traced_bytes() - before < 100_000


def test_calls_leave_no_references_behind():
    count = counting()
    before = sys.getrefcount(I64)
    for _ in range(1000):
        count(2)
    assert sys.getrefcount(I64) == before


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        [[1, 2, 3]],
        [np.arange(3.0)],
        [np.arange(4)],
        [np.arange(6)[::2]],
        [np.arange(3).astype(">i8")],
        [np.arange(3).reshape(3, 1)],
        [np.zeros(25, np.uint8)[1:].view(np.int64)],
        [np.frombuffer(bytes(24), np.int64)],
    ],
)
def test_arguments_that_the_code_could_overrun_or_misread_are_refused(arguments):
    run = build(entry("ret i32 0"), Table(), [TensorType(I64, (3,))], [], writes=[0])
    assert run(np.arange(3, dtype=np.longlong)) == ()
    with pytest.raises(TypeError, match="row-major arrays"):
        run(*arguments)


def test_a_failed_check_raises_with_its_details():
    table = Table()
    table.check(lambda details: IndexError(*details), [I64, DTYPES["c128"]])
    details = table.constant(np.array([(7, 0, 1 + 2j)], "i8,i8,c16"))
    body = f"""%details = call ptr @rt.constant(ptr %c, i64 {details})
        %status = call i32 @rt.fail(ptr %c, i64 0, i64 0, ptr %details)
        ret i32 %status"""
    with pytest.raises(IndexError) as raised:
        build(entry(body, 0), table, [], [], tiny=True)()
    assert raised.value.args == (7, 1 + 2j)


def calling_out(function):
    table = Table()
    table.call_out(function, [SCALAR], [VECTOR])
    body = """%length = alloca i64
        %arrays = alloca [4 x ptr]
        %shape = getelementptr ptr, ptr %arrays, i64 3
        %data = getelementptr ptr, ptr %arrays, i64 2
        store [4 x ptr] zeroinitializer, ptr %arrays
        store ptr %x0, ptr %arrays
        store ptr %length, ptr %shape
        %status = call i32 @rt.call(ptr %c, i64 0, ptr %arrays)
        %out = load ptr, ptr %data
        call void @rt.result(ptr %c, i64 0, ptr %out, ptr %length)
        ret i32 %status"""
    return build(entry(body), table, [SCALAR], [VECTOR])


def test_a_call_out_may_give_any_length_and_may_call_again():
    run = calling_out(lambda n: [np.append(run(np.array(n - 1))[0], n)[::-1] if n else []])
    assert run(np.array(4))[0].tolist() == [4, 2, 1, 3]


def test_an_exception_passes_through_with_its_operands_still_readable():
    def refuse(n):
        raise KeyError(n)

    with pytest.raises(KeyError) as raised:
        calling_out(refuse)(np.array(5))
    assert raised.value.args[0] == 5 and raised.value.args[0].flags.owndata


def test_a_call_out_of_another_rank_is_an_error():
    with pytest.raises(TypeError, match="unexpected shape"):
        calling_out(lambda n: [np.zeros((2, 2))])(np.array(0))


def test_many_threads_compile_and_call_at_once():
    def work(seed):
        count = counting(reserve=20_000 + seed % 4)
        return all(np.array_equal(count(n), np.arange(n)) for n in range(1, 20_000, 499))

    with ThreadPoolExecutor(8) as executor:
        assert all(executor.map(work, range(16)))


def test_the_table_goes_with_its_program():
    table, weights = Table(), np.arange(3)
    table.constant(weights)
    run, alive = build(entry("ret i32 0", 0), table, [], []), weakref.ref(weights)
    del table, weights
    assert alive() is not None
    del run
    assert alive() is None


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.slow
def test_dropped_programs_leave_no_memory_behind():
    growth = run_python("""
        def pages_after(numbers):
            for number in numbers:
                counting(reserve=number)(1)
            return int(open("/proc/self/statm").read().split()[1])
        marks = [pages_after(range(start, start + 80)) for start in range(1, 321, 80)]
        print(min(b - a for a, b in zip(marks, marks[1:])) * os.sysconf("SC_PAGESIZE"))
    """)
    # A leak shows in every stretch, whereas an allocator grows in a rare large step.
    assert int(growth) < 80 * 4096
