"""Dense and recurrent layers. The state of a recurrent one is among its operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ir import functions as fn
from ir.symbolic import Sym
from lowering.export.arrays import clip, maximum, sqrt
from lowering.tflite.model import Operator
from lowering.tflite.reading.builtins.control import assign
from lowering.tflite.reading.builtins.images import biased
from lowering.tflite.reading.builtins.table import ACTIVATIONS, formulas, reads
from passes.recognition import layers

if TYPE_CHECKING:
    from lowering.tflite.reading.translation import Translator

formulas(
    BATCH_MATMUL=lambda a, b, *, adj_x, adj_y: (a.mT if adj_x else a) @ (b.mT if adj_y else b),
    L2_NORMALIZATION=lambda x: x / maximum(sqrt(fn.sum(x * x, -1, keepdims=True)), 1e-6),
)


@reads("FULLY_CONNECTED")
def dense(
    x: Sym, w: Sym, bias: Sym | None = None, *, keep_num_dims: bool, weights_format: int
) -> Sym:
    if weights_format:
        raise fn.Unsupported("its weights are shuffled")
    rows = x if keep_num_dims or x.shape[1:] == w.shape[1:] else x.reshape(-1, w.shape[1])
    return biased(rows @ w.T, bias)


def _scan(
    step: Callable[..., Sequence[Sym]], x: Sym, state: Sequence[Sym], time_major: bool
) -> tuple[Sym, Sequence[Sym]]:
    """The first of the state after each step, and the last state. A matrix is one step."""
    if x.ndim == 2:
        state = step(x, *state)
        return state[0], state
    steps = x if time_major else fn.moveaxis(x, 1, 0)
    state = [y.reshape(steps.shape[1], y.shape[-1]) for y in state]

    def body(t: Sym, outputs: Sym, *state: Sym) -> Sequence[Sym]:
        after = step(steps[t], *state)
        return fn.setitem(outputs, t, after[0]), *after

    empty = fn.zeros((steps.shape[0], *state[0].shape), x.dtype)
    outputs, *state = fn.for_loop(0, steps.shape[0], body, empty, *state)
    return outputs if time_major else fn.moveaxis(outputs, 0, 1), state


def _run(
    step: Callable[..., Sequence[Sym]],
    x: Sym,
    state: dict[int, Sym],
    operator: Operator,
    translator: Translator,
) -> Sym:
    """`state` has the operands that are variables, by their positions."""
    outputs, last = _scan(step, x, [*state.values()], operator.options.get("time_major", False))
    for position, value in zip(state, last):
        assign(operator.inputs[position], value, translator=translator)
    return outputs


@reads("RNN UNIDIRECTIONAL_SEQUENCE_RNN")
def rnn(
    x: Sym,
    w: Sym,
    recurrent: Sym,
    bias: Sym,
    hidden: Sym,
    *,
    fused_activation_function: int,
    operator: Operator,
    translator: Translator,
) -> Sym:
    def step(x: Sym, h: Sym) -> list[Sym]:
        return [ACTIVATIONS[fused_activation_function](x @ w.T + h @ recurrent.T + bias)]

    return _run(step, x, {4: hidden}, operator, translator)


@reads("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(
    x: Sym, *given: Any, fused_activation_function: int, operator: Operator, translator: Translator
) -> Sym:
    """The gates are those of the input, of forgetting, of the cell and of the output."""
    options, activate = operator.options, ACTIVATIONS[fused_activation_function]
    if options.get("kernel_type"):
        raise fn.Unsupported("it is the basic kernel, whose gates share one matrix")
    weights, recurrents, biases = given[0:4], given[4:8], given[11:15]
    peepholes, gains = (*given[8:10], None, given[10]), given[19:23] or [None] * 4
    projection, projection_bias, hidden, cell = given[15:19]

    def clipped(y: Sym, limit: float) -> Sym:
        return clip(y, -limit, limit) if limit > 0 else y

    def step(x: Sym, h: Sym, c: Sym) -> tuple[Sym, Sym]:
        def gate(k: int, c: Sym) -> Sym:
            diagonal = options.get("diagonal_recurrent_tensors")
            y = x @ weights[k].T + (h * recurrents[k] if diagonal else h @ recurrents[k].T)
            y = y if peepholes[k] is None else y + c * peepholes[k]
            if gains[k] is not None:
                return layers.layer_norm(y, gains[k], biases[k], epsilon=1e-8)
            return biased(y, biases[k])

        forget = layers.sigmoid(gate(1, c))
        admit = 1 - forget if weights[0] is None else layers.sigmoid(gate(0, c))
        c = clipped(forget * c + admit * activate(gate(2, c)), options["cell_clip"])
        y = layers.sigmoid(gate(3, c)) * activate(c)
        if projection is not None:
            y = clipped(biased(y @ projection.T, projection_bias), options["proj_clip"])
        return y, c

    return _run(step, x, {18: hidden, 19: cell}, operator, translator)


@reads("SVDF")
def svdf(
    x: Sym,
    features: Sym,
    times: Sym,
    bias: Sym | None,
    state: Sym,
    *,
    rank: int,
    operator: Operator,
    translator: Translator,
) -> Sym:
    """Each filter remembers its last activations, the newest last, and weighs them over time."""
    past = state.reshape((x.shape[0], *times.shape))[..., 1:]
    memory = fn.concatenate([past, (x @ features.T)[..., None]], -1)
    assign(operator.inputs[4], memory, translator=translator)
    return biased(fn.sum(fn.sum(memory * times, -1).reshape(x.shape[0], -1, rank), -1), bias)
