"""Memory for the buffers of a plan: the stack for small ones, and the runtime's for the rest."""

from __future__ import annotations

from collections.abc import Iterable

from ir.bounds import interval
from ir.dims import Shape, product
from ir.graph import Function, Value
from ir.ops import Loop
from ir.types import DType
from lowering.native.kernels.views import View
from lowering.native.loops.statements import Bind, Code
from lowering.native.loops.terms import Pointer, fresh_pointer
from passes.buffers import Buffer, Kind, Plan

LARGEST_ON_STACK, STACK_BUDGET = 2**14, 2**17
LARGEST_PASSED_BY_VALUE = 2**9
"""An array that is carried or chosen is copied if this small, which lets it stay in registers."""


class Memory:
    def __init__(self, code: Code, function: Function, plan: Plan) -> None:
        self.code, self.plan = code, plan
        self.pointers: dict[Buffer, Pointer] = {}
        self.on_stack: set[Buffer] = set()
        self.stack_left = STACK_BUDGET
        self.handed_on = _handed_on(function, plan)

    def allocate(self, dtype: DType, shape: Shape) -> Pointer:
        return self.code.allocate((dtype.itemsize, *shape))

    def stack(self, dtype: DType, shape: Shape, limit: int = LARGEST_ON_STACK) -> Pointer | None:
        size = interval(dtype.itemsize * product(shape))[1]
        if size > min(limit, self.stack_left):
            return None
        self.stack_left -= size
        return self.code.stack(max(size, dtype.itemsize))

    def create(self, value: Value, shape: Shape | None = None) -> View:
        """Memory for the new buffer of `value`. `shape` stands in for one not yet known."""
        buffer, shape = self.plan.buffer[value], shape or value.shape
        limit = LARGEST_PASSED_BY_VALUE if buffer in self.handed_on else LARGEST_ON_STACK
        pointer = self.stack(value.dtype, shape, limit)
        view = self.adopt(value, pointer or self.allocate(value.dtype, shape), bool(pointer))
        return View.whole(view.pointer, value.dtype, shape)

    def borrow(self, value: Value, pointer: Pointer) -> View:
        """Memory that nothing writes during the call."""
        self.pointers[self.plan.buffer[value]] = pointer
        return self.view(value, read_only=True)

    def adopt(self, value: Value, pointer: Pointer, on_stack: bool = False) -> View:
        self.pointers[self.plan.buffer[value]] = pointer
        if on_stack:
            self.on_stack.add(self.plan.buffer[value])
        return self.view(value)

    def view(self, value: Value, read_only: bool = False) -> View:
        """All of the buffer of `value`, by a new name, since what it holds has just changed."""
        name = fresh_pointer("name", detail=read_only)
        self.code.add(Bind(name, self.pointers[self.plan.buffer[value]]))
        return View.whole(name, value.dtype, value.shape)

    def release(self, buffers: Iterable[Buffer]) -> None:
        for buffer in buffers:
            if buffer not in self.on_stack:
                self.code.release(self.pointers[buffer])


def _handed_on(function: Function, plan: Plan) -> set[Buffer]:
    """The buffers that may be returned, or pass by address into a joined one."""
    passed = list(function.results)
    for node in function.walk():
        given = [region.results for region in node.op.regions]
        for values in [*given, node.operands] if isinstance(node.op, Loop) else given:
            for value, result in zip(values, node.results):
                if value.rank and plan.buffer[result].kind is Kind.JOINED:
                    passed += [value] * (plan.buffer[value] is not plan.buffer[result])
    return {plan.buffer[value] for value in passed if value.rank}
