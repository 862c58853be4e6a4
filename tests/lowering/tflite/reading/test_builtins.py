"""Each builtin, alone in a file, against LiteRT."""

import io
import itertools

import numpy as np
import pytest

import tracer
from lowering.tflite.reading.builtins import BUILTINS
from tests.ir.samples.sample import data
from tests.lowering.tflite.reading.agreement import in_litert, largest_error
from tests.lowering.tflite.reading.foreign import Tensor, constant, file_of, result, variable

CASES = []
_seeds = itertools.count()
SAME, VALID, RELU, RELU6, TANH = 0, 1, 1, 3, 4


def x(*shape, dtype="f4"):
    return Tensor(data(*shape, dtype=dtype, seed=next(_seeds)))


def w(*shape):
    return constant(x(*shape).example / 2)


def c(like):
    return constant(like, "i4")


def given(like, dtype="i4"):
    return Tensor(np.asarray(like, dtype))


def case(builtins, *operands, gives="f4", **options):
    CASES.extend((builtin, operands, gives.split(), options) for builtin in builtins.split())


POSITIVE, DIVISORS = Tensor(abs(data(2, 3, dtype="f4"))), given([3, -3, 2])
case(
    """ABS NEG SIGN SQUARE EXP SIN COS TANH FLOOR CEIL ROUND RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1
    LOGISTIC ELU HARD_SWISH GELU LOG_SOFTMAX L2_NORMALIZATION ZEROS_LIKE MATRIX_DIAG""",
    x(2, 3),
)
case("SQRT RSQRT LOG", POSITIVE)
case("POW", POSITIVE, x(3))
case("ADD SUB MUL DIV", x(2, 3), x(3), fused_activation_function=RELU)
case("MAXIMUM MINIMUM FLOOR_DIV FLOOR_MOD SQUARED_DIFFERENCE PRELU", x(2, 3), x(1, 3))
case("ATAN2 ADD_N STABLEHLO_ADD STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_MINIMUM", x(4), x(4))
case("DIV FLOOR_DIV FLOOR_MOD BITWISE_XOR", x(4, 3, dtype="i4"), DIVISORS, gives="i4")
case("RIGHT_SHIFT STABLEHLO_SHIFT_LEFT STABLEHLO_AND", DIVISORS, given([1, 2, 0]), gives="i4")
case("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", DIVISORS, c(2), gives="?")
case("LOGICAL_AND LOGICAL_OR", x(8, dtype="?"), x(8, dtype="?"), gives="?")
case("LOGICAL_NOT", x(8, dtype="?"), gives="?")
case("SELECT SELECT_V2", given([1, 0, 1], "?"), x(3, 3), x(3, 3))
case("GELU", x(5), approximate=True)
case("LEAKY_RELU", x(5), alpha=0.2)
case("SOFTMAX", x(2, 5), beta=0.7)
case("CAST", given([-1.7, 2.9, 300, -300], "f4"), gives="i1")
case("BITCAST", given([-1.7, 0, -0.0, 1e-40, np.inf, 3e38], "f4"), gives="i4")
case("REAL IMAG COMPLEX_ABS", x(3, dtype="c8"))
case("RFFT2D", x(2, 3, 8), c([4, 4]), gives="c8")

case("SUM MEAN REDUCE_PROD REDUCE_MAX REDUCE_MIN", x(2, 3, 4), c([0, -1, 2]), keep_dims=True)
case("REDUCE_ALL REDUCE_ANY", x(6, 2, dtype="?"), c(1), gives="?")
case("ARG_MAX ARG_MIN", x(3, 4), c([-1]), gives="i4", output_type=2)
case("TOPK_V2", x(3, 30, dtype="i4"), c(20), gives="i4 i4")
for exclusive, reverse in itertools.product([False, True], repeat=2):
    case("CUMSUM", x(3, 4), c(1), exclusive=exclusive, reverse=reverse)

case("SHAPE", x(2, 3), gives="i4", out_type=2)
case("RANK", x(2, 3), gives="i4")
case("BROADCAST_ARGS", c([2, 1]), c([4, 1, 3]), gives="i4")
case("BROADCAST_TO TILE", x(1, 3), c([2, 3]))
case("FILL", given([2, 3]), x())
case("RESHAPE", x(2, 6), given([4, 3]))
case("RESHAPE", x(2, 6), new_shape=[-1, 4])
case("SQUEEZE", x(1, 3, 1))
case("SQUEEZE", x(1, 3, 1), squeeze_dims=[-1])
case("TRANSPOSE", x(2, 3, 4), c([2, 0, 1]))
case("EXPAND_DIMS REVERSE_V2", x(2, 3), c([1]))
case("CONCATENATION", x(2, 3), x(2, 1), axis=-1)
case("PACK", x(2, 3), x(2, 3), axis=1, values_count=2)
case("UNPACK", x(3, 2), gives="f4 f4", axis=1, num=2)
case("SPLIT", c(-1), x(3, 4), gives="f4 f4", num_splits=2)
case("SPLIT_V", x(3, 6), c([1, -1, 2]), c(1), gives="f4 f4 f4", num_splits=3)
case("PAD MIRROR_PAD", x(3, 4), c([[1, 0], [2, 3]]))
case("MIRROR_PAD", x(3, 4), c([[1, 0], [2, 3]]), mode=1)
case("PADV2", x(3, 4), c([[1, 0], [2, 3]]), x())
case("RANGE", given(7), c(-2), c(-2), gives="i4")
case("ONE_HOT", given([[0, 2], [-1, 5]]), c(3), x(), x(), axis=1)
case("MATRIX_SET_DIAG", x(2, 3, 4), x(2, 3))

case("SLICE", x(3, 5), given([1, 2]), c([-1, 2]))
case("STRIDED_SLICE", x(4, 5), c([1, -1]), c([0, 0]), c([1, -2]), end_mask=3, shrink_axis_mask=1)
MASKS = {"ellipsis_mask": 1, "new_axis_mask": 2}
case("STRIDED_SLICE", x(2, 3, 5), c([0, 0, 1]), c([0, 0, 4]), c([1, 1, 2]), **MASKS)
case("DYNAMIC_UPDATE_SLICE", x(4, 5), x(2, 2), given([-1, 4]))
case("GATHER", x(3, 4, 2), given([[3, 0]]), axis=1)
case("GATHER", x(2, 3, 4, 2), given([[3, 0], [1, 1]]), axis=2, batch_dims=1)
case("GATHER_ND", x(3, 4, 2), given([[2, 3], [0, 1]]))
case("EMBEDDING_LOOKUP", given([2, 0]), w(3, 4))
case("SCATTER_ND", given([[2], [0], [2]]), x(3, 2), c([4, 2]))
case("SPARSE_TO_DENSE", given([[0, 1], [2, 0]]), c([3, 2]), x(2), x())
case("WHERE", x(3, 4, dtype="?"), gives="i8")
case("UNIQUE", given([5, 3, 5, 9, 3]), gives="i4 i4")
case("SEGMENT_SUM", x(4, 2), given([0, 0, 1, 2]))
for kind in ("SUM", "PROD", "MAX", "MIN"):
    case(f"UNSORTED_SEGMENT_{kind}", x(4, 2), given([1, -1, 0, 1]), c(2))
case("REVERSE_SEQUENCE", x(4, 2, 3), given([3, 2]), seq_dim=0, batch_dim=1)

IMAGE = x(2, 7, 6, 4)
for padding in (SAME, VALID):
    steps = {"padding": padding, "stride_h": 2, "stride_w": 1}
    layer = steps | {"fused_activation_function": RELU6, "dilation_w_factor": 2}
    case("CONV_2D", IMAGE, w(5, 2, 3, 4), w(5), **layer)
    case("CONV_2D", IMAGE, w(6, 3, 3, 2), w(6), **layer)
    case("DEPTHWISE_CONV_2D", IMAGE, w(1, 3, 2, 8), w(8), depth_multiplier=2, **layer)
    case("CONV_3D", x(1, 5, 4, 6, 2), w(2, 3, 2, 2, 3), w(3), stride_d=2, **layer)
    case("MAX_POOL_2D AVERAGE_POOL_2D L2_POOL_2D", IMAGE, filter_height=3, filter_width=2, **steps)
    shape = c([2, 15, 7, 3] if padding == VALID else [2, 14, 6, 3])
    case("TRANSPOSE_CONV", shape, w(3, 3, 2, 4), IMAGE, w(3), **steps)
for corners in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
    case("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", IMAGE, c([10, 4]), **corners)
case("LOCAL_RESPONSE_NORMALIZATION", IMAGE, radius=1, bias=1.5, alpha=0.5, beta=0.75)
case("SPACE_TO_DEPTH DEPTH_TO_SPACE", x(1, 4, 6, 8), block_size=2)
case("SPACE_TO_BATCH_ND", IMAGE, c([2, 3]), c([[1, 0], [1, 2]]))
case("BATCH_TO_SPACE_ND", x(12, 2, 3, 2), c([2, 3]), c([[1, 0], [1, 2]]))

case("FULLY_CONNECTED", x(2, 3, 4), w(5, 6), w(5), fused_activation_function=RELU)
case("FULLY_CONNECTED", x(2, 3, 4), w(5, 4), None, keep_num_dims=True)
case("BATCH_MATMUL", x(2, 1, 4, 3), x(3, 5, 4), adj_x=True, adj_y=True)
CELL = {"fused_activation_function": TANH}
case("RNN", x(2, 3), w(4, 3), w(4, 4), w(4), variable(2, 4), **CELL)
case("UNIDIRECTIONAL_SEQUENCE_RNN", x(2, 5, 3), w(4, 3), w(4, 4), w(4), variable(2, 4), **CELL)
case("SVDF", x(2, 3), w(4, 3), w(4, 3), w(2), variable(2, 12), rank=2)


def lstm(coupled=False, extras=False):
    def gates(*shape, present=True):
        return [w(*shape) if present and (k or not coupled) else None for k in range(4)]

    width = 2 if extras else 4
    projection = [w(2, 4), w(2)] if extras else [None, None]
    weights = [*gates(4, 3), *gates(4, width), *gates(4, present=extras)[:3], *gates(4)]
    return [*weights, *projection, variable(2, width), variable(2, 4), *gates(4, present=extras)]


case("LSTM", x(2, 3), *lstm(), **CELL)
case("UNIDIRECTIONAL_SEQUENCE_LSTM", x(5, 2, 3), *lstm(coupled=True), time_major=True, **CELL)
CLIPS = {"cell_clip": 0.5, "proj_clip": 0.7}
case("UNIDIRECTIONAL_SEQUENCE_LSTM", x(2, 5, 3), *lstm(extras=True), **CLIPS, **CELL)


@pytest.mark.parametrize(
    ("builtin", "operands", "gives", "options"), CASES, ids=[c[0] for c in CASES]
)
def test_a_builtin_agrees(litert, builtin, operands, gives, options):
    inputs = [x for x in operands if x and not (x.constant or x.fields)]
    outputs = list(map(result, gives))
    file = file_of((inputs, [(builtin, operands, outputs, options)], outputs))
    calls = [[x.example for x in inputs]] * 3  # Later calls show the state.
    program = tracer.load(io.BytesIO(file), format="tflite", backend="numpy")
    assert largest_error(program, litert.call("LiteRT", in_litert, file, calls)) < 0.1


def test_the_other_builtins_are_those_that_need_a_whole_model():
    others = {"IF", "WHILE", "STABLEHLO_COMPOSITE", "QUANTIZE", "DEQUANTIZE", "DENSIFY"}
    others |= {"CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"}
    assert BUILTINS.keys() - {builtin for builtin, *_ in CASES} == others
