"""The plain form of a call emits few nodes, since people read the IR."""

import numpy as np
import pytest

from tests.ir.functions.harness import build
from tests.ir.functions.samples import arguments, describe

EMITS = {
    lambda A, C: A @ C: "matmul",
    lambda T, C: np.dot(T, C): "matmul",
    lambda T, U: np.einsum("bij,bjk->bik", T, U): "matmul",
    lambda A: np.reshape(A, (3, -1)): "",
    lambda A: A[1, ::2]: "slice",
    lambda A: A**2: "square",
    lambda A: np.mean(A, 0): "reduce divide",
    lambda A: np.max(A, -1, keepdims=True): "reduce reshape",
    lambda A: np.clip(A, 0, 1): "maximum minimum",
    lambda A: np.pad(A, 1): "pad",
    lambda A: np.roll(A, 1, 0): "slice slice concatenate",
    lambda v: np.linalg.norm(v): "multiply reduce sqrt",
    lambda v: np.diff(v): "slice slice subtract",
    lambda v: np.split(v, 2): "slice slice",
    lambda M: np.linalg.inv(M): "linalg check",
    lambda s: np.array([[s, 0], [1, s]]): "reshape concatenate reshape",
    lambda: np.zeros((1000, 1000)): "broadcast",
    lambda: np.arange(1000): "iota",
}


@pytest.mark.parametrize("case", EMITS, ids=describe)
def test_nodes(case):
    function, _ = build(case, arguments(case))
    names = [getattr(node.op, "name", node.op.mnemonic) for node in function.nodes]
    assert [name for name in names if name != "constant"] == EMITS[case].split()
