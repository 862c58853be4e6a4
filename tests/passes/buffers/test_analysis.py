"""Plans are right, and copy no more than a person would."""

import numpy as np
import pytest

from ir import functions as fn
from ir.interpreter import interpret
from ir.ops import Call, Span
from ir.symbolic import emit_all
from passes import dce
from passes.buffers import Kind, Overwrite, Policy, plan_buffers
from tests.ir.random_functions import random_sample
from tests.ir.samples import SAMPLES, assert_agrees
from tests.ir.samples.layout import get, put, reshaped, transposed
from tests.ir.samples.sample import data, function_of
from tests.passes.buffers.machine import Machine

ALIASING = [s for s in SAMPLES if s.name.startswith("control.") and s.name != "control.calls"]


@pytest.mark.parametrize("sample", [*ALIASING, *map(random_sample, range(60))], ids=str)
def test_a_plan_gives_the_interpreters_answer(sample):
    assert_agrees(Machine(sample.function, Policy()), sample)
    assert_agrees(Machine(dce(sample.function), Policy(strided=True)), sample)


def elements_copied(body, *arguments, writes=(), strided=False):
    arrays = [np.array(argument) for argument in arguments]
    function = function_of(body, arrays, writes)
    expected = [np.array(y) for y in interpret(function, *arrays)]
    machine = Machine(function, Policy(strided=strided))
    results = machine(*arrays) + [arrays[index] for index in function.interface.writes]
    assert all(map(np.array_equal, results, expected))
    return machine.copied


def test_nested_loops_and_branches_write_an_argument_in_place():
    def body(x):
        def cell(i, j, x):
            item = get(x, i, j)
            return fn.cond(item > 0, lambda: [put(x, item + get(x, j, i), i, j)], lambda: [x])

        def row(i, x):
            return fn.for_loop(0, 9, lambda j, x: cell(i.value.dim, j.value.dim, x), x)

        return fn.for_loop(0, 9, row, x)

    assert elements_copied(body, data(9, 9), writes=["x"]) == 0
    assert elements_copied(body, data(9, 9)) == 81


def test_a_conflict_copies_the_slice_and_not_the_base():
    def swap_rows(x):
        first, second = get(x, 0), get(x, 1)
        return [put(put(x, second + 0, 0), first, 1)]

    assert elements_copied(swap_rows, data(50, 3), writes=["x"]) == 3


def test_the_innermost_slice_is_copied_and_not_its_broadcast():
    def body(x):
        corner = get(get(x, Span(0, 40)), 0)
        return [put(x, 0, 0) * corner]

    assert elements_copied(body, data(50, 3), writes=["x"]) == 3


def test_swapped_arrays_are_not_copied():
    def body(x):
        def step(_, old, new):
            return put(new, get(old, Span(1, 19)) / 2, Span(0, 19)), old

        return fn.for_loop(0, 7, step, x + 1, x + 2)

    assert elements_copied(body, data(20)) == 0


def test_a_write_through_a_whole_view_is_in_place():
    def flat(x):
        return [reshaped(put(reshaped(x, 12), 0, 5), 3, 4)]

    def turned(x):
        return [transposed(put(transposed(x), 0, 1))]

    assert elements_copied(flat, data(3, 4), writes=["x"]) == 0
    assert elements_copied(turned, data(3, 4), writes=["x"], strided=True) == 0
    assert elements_copied(turned, data(3, 4), writes=["x"]) > 0


def test_each_result_of_a_kernel_goes_over_its_own_parameter():
    kernel = function_of(lambda m, p: [p - m, m * 2], [data(5)] * 2)

    def step(m, p):
        return emit_all(Call(kernel, "kernel"), m, p)[::-1]

    function = function_of(step, [data(5)] * 2, ["m", "p"])
    offers = [Overwrite(result, operand) for result in (0, 1) for operand in (0, 1)]
    plan = plan_buffers(function, Policy(overwrites=lambda node: offers))
    assert [plan.in_place[result] for result in function.results] == list(function.params)
    assert plan.written_back == []


def test_a_buffer_is_released_at_the_last_use_of_its_views():
    def body(x):
        return [get(get(x + 1, Span(0, 2)) * 2, 0) + 1]

    function = function_of(body, [data(5)])
    plan = plan_buffers(function, Policy())
    base, part, product = (node for node in function.nodes if node.results[0].rank)
    assert plan.buffer[part.result] is plan.buffer[base.result]
    assert plan.released[product] == [plan.buffer[base.result]]


def test_a_loop_that_keeps_its_buffer_gives_the_same_one():
    def body(x):
        return fn.for_loop(0, 5, lambda i, y: [put(y, 0, i.value.dim)], x + 1)

    function = function_of(body, [data(5)])
    buffer = plan_buffers(function, Policy()).buffer[function.results[0]]
    assert (buffer.kind, buffer.origin) == (Kind.NEW, function.nodes[-1].operands[0])
