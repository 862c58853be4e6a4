"""Branches and loops. What they carry or give passes through variables, arrays by address."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from ir import ops
from ir.bounds import interval
from ir.dims import is_static
from ir.graph import Node, Region, Value, read_sizes
from ir.types import I64
from lowering.native.elements.numbers import part_dtypes, parts, whole
from lowering.native.kernels.views import Source, View
from lowering.native.loops.statements import Assign, Block, If, Leave, Loop, Repeat, Variable
from lowering.native.loops.terms import Pointer, of
from lowering.native.program.coverage import is_overwritten
from lowering.native.program.memory import LARGEST_PASSED_BY_VALUE
from lowering.native.program.state import State
from passes.buffers import Kind
from passes.fusion.traits import FOLDS

LowerNodes: TypeAlias = Callable[[State, Region], None]
MOST_STEPS_UNPOLLED = 2**20


class _Join:
    """Where the values are that several paths give for the results of `node`."""

    def __init__(self, state: State, node: Node) -> None:
        self.state, self.node = state, node
        self.variables: dict[int, list[Variable]] = {}
        self.slots: dict[int, Pointer] = {}
        defined = read_sizes(node.sizes, node.results)
        self.lengths = {(index, axis): Variable(I64) for _, index, axis in defined}
        for index, result in enumerate(node.results):
            if not result.rank:
                self.variables[index] = list(map(Variable, part_dtypes(result.dtype)))
            elif (
                buffer := state.plan.buffer[result]
            ).kind is Kind.JOINED and buffer.origin is result:
                limit = LARGEST_PASSED_BY_VALUE if is_static(result.shape) else -1
                if slot := state.memory.stack(result.dtype, result.shape, limit):
                    self.slots[index] = slot
                else:
                    self.variables[index] = [Variable(None)]

    def give(self, site: Node | Region, values: Sequence[Value]) -> None:
        state, code, copied = self.state, self.state.code, self.state.plan.copied[site]
        for (index, axis), variable in self.lengths.items():
            code.add(Assign(variable, of(values[index].shape[axis])))
        for index, variables in self.variables.items():
            value = values[index]
            new = (
                [owned(state, value, index in copied)]
                if value.rank
                else parts(state.element(value))
            )
            code.block += map(Assign, variables, new)
        # One slot may be the source of another, as in a swap, so all are read first.
        staged = {index: self._staged(values[index]) for index in self.slots}
        for index, slot in self.slots.items():
            state.copy(staged[index], View.whole(slot, values[index].dtype, values[index].shape))
            if index not in copied:
                state.memory.release([state.plan.buffer[values[index]]])

    def _staged(self, value: Value) -> Source:
        state = self.state
        if state.memory.pointers.get(state.plan.buffer[value]) not in self.slots.values():
            return state.sources[value]
        staged = View.whole(state.code.stack(LARGEST_PASSED_BY_VALUE), value.dtype, value.shape)
        state.copy(state.sources[value], staged)
        return staged

    def take(self, targets: Sequence[Value], sizes: Sequence[Value]) -> None:
        state = self.state
        for size, index, axis in read_sizes(sizes, targets):
            state.define(size, state.code.read(self.lengths[index, axis]))
        for index, target in enumerate(targets):
            held = [state.code.read(variable) for variable in self.variables.get(index, ())]
            if not target.rank:
                state.define(target, whole(held))
            elif pointer := self.slots.get(index) or next(iter(held), None):
                assert isinstance(pointer, Pointer)
                state.sources[target] = state.memory.adopt(target, pointer, index in self.slots)
            else:
                state.sources[target] = state.memory.view(target)


def owned(state: State, value: Value, copied: bool) -> Pointer:
    """A block of the runtime's that holds `value`, and that nothing else refers to."""
    if copied or not value.rank or state.plan.buffer[value] in state.memory.on_stack:
        return state.on_heap(value).pointer
    return state.memory.pointers[state.plan.buffer[value]]


def _lower_region(state: State, region: Region, join: _Join, lower: LowerNodes) -> None:
    state.memory.release(state.plan.released_on_entry[region])
    lower(state, region)
    state.location = join.node.location
    join.give(region, region.results)
    state.memory.release(state.plan.released_on_exit[region])


def lower_if(state: State, node: Node, lower: LowerNodes) -> None:
    join, arms = _Join(state, node), list[Block]()
    for region in node.op.regions:
        with state.code.inside() as arm:
            _lower_region(state, region, join, lower)
        arms.append(arm)
    state.code.add(If(parts(state.element(node.operands[0]))[0], *arms))
    join.take(node.results, node.sizes)


def lower_loop(state: State, node: Node, lower: LowerNodes) -> None:
    op, code, join = node.op, state.code, _Join(state, node)
    assert isinstance(op, ops.Loop)
    for position, (operand, result) in enumerate(zip(node.operands, node.results)):
        buffer = state.plan.buffer.get(result)
        if buffer and buffer.kind is Kind.NEW and buffer.origin is result:
            target = state.memory.create(result, operand.shape)
            if not is_overwritten(node, position):
                state.duplicate(operand, target)
    join.give(node, node.operands)
    state.may_take_long()
    state.loop_depth += 1
    with code.inside() as body:
        if isinstance(op, ops.For):
            state.sources[op.body.params[0]] = of(op.body.params[0].dim)
        join.take(op.carried, op.body.sizes)
        if op.stoppable:
            code.add(Leave(parts(state.element(op.carried[0]))[0]))
        if not _is_brief(op):
            code.call("poll")
        _lower_region(state, op.body, join, lower)
    state.loop_depth -= 1
    counted = isinstance(op, ops.For) and Loop(op.body.params[0], op.start, op.stop, body, op.step)
    code.add(counted or Repeat(body))
    join.take(node.results, node.sizes)


def _is_brief(op: ops.Loop) -> bool:
    """Whether it surely ends too soon for Ctrl-C to matter."""
    if (
        not isinstance(op, ops.For)
        or max(map(abs, interval(op.stop - op.start))) > MOST_STEPS_UNPOLLED
    ):
        return False
    return all(is_scalar_work(node) for node in op.body.walk())


def is_scalar_work(node: Node) -> bool:
    if isinstance(node.op, ops.Update | ops.Scatter):
        return not any(operand.rank for operand in node.operands[1:])
    slow = (ops.Loop, ops.Invocation, ops.CallOut, *FOLDS)
    return isinstance(node.op, ops.If) or not (
        isinstance(node.op, slow) or any(result.rank for result in node.results)
    )
