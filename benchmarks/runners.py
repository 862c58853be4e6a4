"""A port with its own copy of the arguments, restored off the clock before every call."""

from copy import deepcopy

import jax
import numpy as np


class Runner:
    def __init__(self, function, args, written):
        self.function = function
        self.originals = args
        self.written = written
        self.args = list(deepcopy(args))

    def reset(self):
        for i in self.written:
            self.restore(i)
        for arg, original in zip(self.args, self.originals):
            if isinstance(arg, np.random.Generator):
                arg.bit_generator.state = original.bit_generator.state

    def restore(self, i):
        self.args[i][...] = self.originals[i]

    def call(self):
        return self.function(*self.args)

    def outcome(self, result):
        """All that a caller could see after a call: results, then arguments."""
        return jax.tree.leaves(result), self.args


class JaxRunner(Runner):
    """Arrays are on the device beforehand, and written ones are donated."""

    def __init__(self, function, args, written):
        super().__init__(function, args, written)
        self.args = jax.tree.map(_on_device, self.args)

    def restore(self, i):
        self.args[i] = _on_device(self.originals[i])

    def call(self):
        result = self.function(*self.args)
        # One computation makes all the results, and jax.block_until_ready would cost a tree walk.
        (result[0] if isinstance(result, tuple) else result).block_until_ready()
        return result

    def outcome(self, result):
        results, args = jax.tree.leaves(result), list(self.args)
        for i in reversed(self.written):
            args[i] = results.pop()
        return results, args


def _on_device(value):
    if isinstance(value, np.ndarray | float):
        return jax.device_put(deepcopy(value)).block_until_ready()
    return value
