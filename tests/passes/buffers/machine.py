"""Follows a plan to the letter, with explicit memory, and fails at any broken promise."""

import itertools

import numpy as np

from ir.dims import evaluate_dim
from ir.graph import read_sizes
from ir.interpreter import execute
from ir.ops import For, If, Loop
from passes.buffers import Kind, plan_buffers


class Machine:
    """An `Executable` that counts the elements that the plan makes it copy."""

    def __init__(self, function, policy):
        self.function, self.policy, self.plan = function, policy, plan_buffers(function, policy)

    def __call__(self, *arguments):
        self.values, self.memory, self.live, self.copied = {}, {}, {}, 0
        function, writes = self.function, self.function.interface.writes
        self.define(function.params, function.sizes, arguments)
        with np.errstate(all="ignore"):
            results = self.run(function)
        first = len(results) - len(writes)
        for position in self.plan.written_back:
            targets = (arguments[writes[n - first]] for n in self.plan.written_back)
            assert not any(np.shares_memory(results[position], target) for target in targets)
        for position in self.plan.written_back:
            arguments[writes[position - first]][...] = results[position]
            self.copied += results[position].size
            if position in self.plan.copied[function]:
                self.free(results[position])
        self.release(self.plan.released_on_exit[function])
        assert set(self.live) == {id(owner(y)) for y in results[:first] if y.ndim}, "a leak"
        return [y if y.ndim else np.array(y) for y in results[:first]]

    def allocate(self, contents):
        array = np.array(contents, order="C")
        if array.ndim:
            self.live[id(array)] = array
        return array

    def copy(self, array):
        self.copied += array.size
        return self.allocate(array)

    def free(self, array):
        self.live.pop(id(owner(array))).fill(77)

    def release(self, buffers):
        for buffer in buffers:
            self.free(self.memory[buffer])

    def define(self, targets, sizes, arrays):
        for target, array in zip(targets, arrays, strict=True):
            self.values[target] = array if target.rank else np.array(array)
            buffer = self.plan.buffer.get(target)
            if buffer and buffer.origin is target:
                self.memory[buffer] = array
            elif buffer and array.size and not (target.op and self.policy.views(target.node)):
                assert np.may_share_memory(array, self.memory[buffer]), "not the buffer promised"
        for size, index, axis in read_sizes(sizes, targets):
            self.values[size] = np.asarray(arrays[index].shape[axis], np.int64)

    def passed(self, site, values):
        copied = self.plan.copied[site]
        return [
            self.copy(self.values[x]) if n in copied else self.values[x]
            for n, x in enumerate(values)
        ]

    def run(self, region):
        self.release(self.plan.released_on_entry[region])
        for node in region.nodes:
            self.define(node.results, node.sizes, self.results_of(node))
            self.release(self.plan.released[node])
        results = self.passed(region, region.results)
        if region is not self.function:
            self.release(self.plan.released_on_exit[region])
            assert all(y.flags.c_contiguous and y.size == owner(y).size for y in results if y.ndim)
        return results

    def results_of(self, node):
        op = node.op.map_dims(lambda dim: evaluate_dim(dim, self.values))
        if isinstance(op, If):
            return self.run(op.then if self.values[node.operands[0]] else op.otherwise)
        if isinstance(op, Loop):
            return self.loop(node, op)
        execute(node, self.values)
        return [self.place(node, result) for result in node.results]

    def loop(self, node, op):
        state = self.passed(node, node.operands)
        for result, array in zip(node.results, state):
            if result.rank and self.plan.buffer[result].origin is result:
                self.memory[self.plan.buffer[result]] = array
        counted = isinstance(op, For)
        for i in range(op.start, op.stop, op.step) if counted else itertools.count():
            if op.stoppable and not state[0]:
                break
            self.define(op.body.params, op.body.sizes, [np.int64(i)] * counted + state)
            state = self.run(op.body)
        return state

    def place(self, node, result):
        array, plan = self.values[result], self.plan
        if result in plan.in_place:
            target = self.values[plan.in_place[result]]
            assert self.policy.strided or target.flags.c_contiguous
            (offer, *_) = (
                o
                for o in self.policy.overwrites(node)
                if node.operands[o.operand] is plan.in_place[result]
            )
            for n, other in enumerate(node.operands):
                safe = n == offer.operand or n in offer.tolerates
                assert safe or not np.shares_memory(self.values[other], target)
            target[...] = array
            return target
        if (
            not result.rank
            or plan.buffer[result].origin is not result
            or plan.buffer[result].kind is Kind.BORROWED
        ):
            return array
        partial = any(offer.partial for offer in self.policy.overwrites(node))
        return self.copy(array) if partial or result in plan.detached else self.allocate(array)


def owner(array):
    return array if array.base is None else array.base
