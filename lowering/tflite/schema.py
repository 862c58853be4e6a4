"""The part of TFLite's schema that we use, as data."""

from __future__ import annotations

import enum
import re

import attrs
import numpy as np

IDENTIFIER, VERSION = b"TFL3", 3


@attrs.frozen
class Field:
    slot: int
    type: str
    """A scalar's dtype, `string`, `union`, a table's name, or one of these in brackets."""
    default: int = 0


def _fields(text: str) -> dict[str, Field]:
    """Fields in slot order, as `name:type` or `name:type=default`; `-` is one we do not use."""
    entries = (re.split("[:=]", entry) for entry in text.split())
    return {
        name: Field(slot, rest[0], *map(int, rest[1:]))
        for slot, (name, *rest) in enumerate(entries)
        if rest
    }


_ACTIVATION = "fused_activation_function:int8"
_STRIDES = "padding:int8 stride_w:int32 stride_h:int32"
_DILATIONS = "dilation_w_factor:int32=1 dilation_h_factor:int32=1"

_STRUCTURE = {
    "Model": """version:uint32 operator_codes:[OperatorCode] subgraphs:[SubGraph]
        description:string buffers:[Buffer] - metadata:[Metadata] signature_defs:[SignatureDef]""",
    "OperatorCode": "deprecated_builtin_code:int8 - version:int32=1 builtin_code:int32",
    "SubGraph": "tensors:[Tensor] inputs:[int32] outputs:[int32] operators:[Operator] name:string",
    "Tensor": """shape:[int32] type:int8 buffer:uint32 name:string - - -
        shape_signature:[int32] has_rank:bool""",
    "Operator": """opcode_index:uint32 inputs:[int32] outputs:[int32]
        builtin_options_type:uint8 builtin_options:union""",
    "Buffer": "data:[uint8] offset:uint64 size:uint64",
    "Metadata": "name:string buffer:uint32",
    "SignatureDef": """inputs:[TensorMap] outputs:[TensorMap] signature_key:string -
        subgraph_index:uint32""",
    "TensorMap": "name:string tensor_index:uint32",
}

# A table, its tag in the union of options, the builtins that take it, and its fields.
_OPTIONS = (
    ("Conv2DOptions", 1, "CONV_2D", f"{_STRIDES} {_ACTIVATION} {_DILATIONS}"),
    ("DepthwiseConv2DOptions", 2, "DEPTHWISE_CONV_2D",
        f"{_STRIDES} depth_multiplier:int32 {_ACTIVATION} {_DILATIONS}"),
    ("Pool2DOptions", 5, "AVERAGE_POOL_2D MAX_POOL_2D",
        f"{_STRIDES} filter_width:int32 filter_height:int32 {_ACTIVATION}"),
    ("FullyConnectedOptions", 8, "FULLY_CONNECTED", f"{_ACTIVATION} - keep_num_dims:bool"),
    ("SoftmaxOptions", 9, "SOFTMAX", "beta:float32"),
    ("ConcatenationOptions", 10, "CONCATENATION", "axis:int32"),
    ("AddOptions", 11, "ADD", _ACTIVATION),
    ("MulOptions", 21, "MUL", _ACTIVATION),
    ("GatherOptions", 23, "GATHER", "axis:int32"),
    ("ReducerOptions", 27, "SUM MEAN REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ALL REDUCE_ANY",
        "keep_dims:bool"),
    ("SubOptions", 28, "SUB", _ACTIVATION),
    ("DivOptions", 29, "DIV", _ACTIVATION),
    ("StridedSliceOptions", 32, "STRIDED_SLICE", "begin_mask:int32 end_mask:int32"),
    ("ArgMaxOptions", 40, "ARG_MAX", "output_type:int8"),
    ("ShapeOptions", 55, "SHAPE", "out_type:int8"),
    ("ArgMinOptions", 57, "ARG_MIN", "output_type:int8"),
    ("PackOptions", 59, "PACK", "values_count:int32 axis:int32"),
    ("LeakyReluOptions", 75, "LEAKY_RELU", "alpha:float32"),
    ("IfOptions", 92, "IF", "then_subgraph_index:int32 else_subgraph_index:int32"),
    ("WhileOptions", 93, "WHILE", "cond_subgraph_index:int32 body_subgraph_index:int32"),
    ("BatchMatMulOptions", 101, "BATCH_MATMUL", "adj_x:bool adj_y:bool"),
    ("CumsumOptions", 102, "CUMSUM", "exclusive:bool reverse:bool"),
    ("GeluOptions", 116, "GELU", "approximate:bool"),
)  # fmt: skip

TABLES = {name: _fields(text) for name, text in _STRUCTURE.items()}
TABLES |= {table: _fields(text) for table, _, _, text in _OPTIONS}

OPTIONS = {name: (table, tag) for table, tag, names, _ in _OPTIONS for name in names.split()}
"""The table of options of each builtin that has any, and its tag."""

_BUILTINS = """
    ADD=0 AVERAGE_POOL_2D=1 CONCATENATION=2 CONV_2D=3 DEPTHWISE_CONV_2D=4 FLOOR=8 FULLY_CONNECTED=9
    LOGISTIC=14 MAX_POOL_2D=17 MUL=18 RESHAPE=22 SOFTMAX=25 TANH=28 PAD=34 GATHER=36 TRANSPOSE=39
    MEAN=40 SUB=41 DIV=42 STRIDED_SLICE=45 EXP=47 TOPK_V2=48 CAST=53 MAXIMUM=55 ARG_MAX=56
    MINIMUM=57 LESS=58 NEG=59 PADV2=60 GREATER=61 GREATER_EQUAL=62 LESS_EQUAL=63 SIN=66 EQUAL=71
    NOT_EQUAL=72 LOG=73 SUM=74 SQRT=75 SHAPE=77 POW=78 ARG_MIN=79 REDUCE_PROD=81 REDUCE_MAX=82
    PACK=83 LOGICAL_OR=84 LOGICAL_AND=86 LOGICAL_NOT=87 REDUCE_MIN=89 FLOOR_DIV=90 REDUCE_ANY=91
    SQUARE=92 FLOOR_MOD=95 RANGE=96 LEAKY_RELU=98
    ABS=101 CEIL=104 COS=108 WHERE=109 ROUND=116 IF=118 WHILE=119
    SCATTER_ND=122 SELECT_V2=123 BATCH_MATMUL=126 CUMSUM=128 BROADCAST_TO=130 IMAG=133 REAL=134
    REDUCE_ALL=140 GELU=150 DYNAMIC_UPDATE_SLICE=151 UNSORTED_SEGMENT_MAX=154 ATAN2=156 SIGN=158
    BITCAST=159 STABLEHLO_AND=176
"""
BUILTINS = {name: int(code) for name, code in re.findall(r"(\w+)=(\d+)", _BUILTINS)}

_TENSOR_TYPES = """
    float32=0 float16=1 int32=2 uint8=3 int64=4 bool=6 int16=7 complex64=8 int8=9 uint64=12
    uint32=15 uint16=16
"""
TENSOR_TYPES = {np.dtype(t): int(code) for t, code in re.findall(r"(\w+)=(\d+)", _TENSOR_TYPES)}


class Padding(enum.IntEnum):
    SAME = 0
    VALID = 1


class Activation(enum.IntEnum):
    NONE = 0
    RELU = 1
    RELU_N1_TO_1 = 2
    RELU6 = 3
