"""Layers in their usual spellings, with what each should be recognised as."""

import itertools
import math
from types import SimpleNamespace

import numpy as np

from ir import functions as fn
from tests.ir.samples.sample import data, function_of

f = SimpleNamespace(**{name.split(".")[-1]: row.function for name, row in fn.FUNCTIONS.items()})
W = data(5, 3, 3, 2, dtype="f4")
"""Filters, channels, height and width."""
OFFSETS = list(itertools.product(range(3), range(2)))
NCHW, NHWC = ("n 3 8 6", (3, 8, 6)), ("n 8 6 3", (8, 6, 3))

LAYERS = {}


def layer(shape, *composites):
    """Registers a function of one array, which has a batch before the axes in `shape`."""

    def register(body):
        calls = [(data(batch, *shape[1], dtype="f4"),) for batch in (1, 3)]
        LAYERS[body.__name__] = SimpleNamespace(
            build=lambda: function_of(lambda x: [body(x)], calls[0], shapes={"x": shape[0]}),
            calls=calls,
            composites=list(composites),
        )
        return body

    return register


def exp(x):
    return fn.apply("exp", x)


def padded(x, fill=0):
    return f.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=fill)


@layer(NCHW, "conv_2d")
def windows_and_einsum(x):
    windows = f.sliding_window_view(padded(x), (3, 2), (2, 3))[:, :, ::2, ::2]
    return f.einsum("nchwij,fcij->nfhw", windows, W)


@layer(NHWC, "conv_2d")
def dilated_windows_and_tensordot(x):
    windows = f.sliding_window_view(x, (5, 2), (1, 2))[:, 1:, :, :, ::2]
    return f.tensordot(windows, W, ((3, 4, 5), (1, 2, 3)))


@layer(NCHW, "conv_2d")
def columns_in_a_buffer(x):
    columns = fn.zeros((x.shape[0], 3, 3, 2, 6, 5), "f4")
    for i, j in OFFSETS:
        columns = fn.setitem(columns, np.s_[:, :, i, j], x[:, :, i : i + 6, j : j + 5])
    rows = fn.reshape(fn.transpose(columns, (0, 4, 5, 1, 2, 3)), (-1, 18))
    y = fn.reshape(fn.matmul(rows, W.reshape(5, -1).T) + W[:, 0, 0, 0], (-1, 6, 5, 5))
    return fn.transpose(y, (0, 3, 1, 2))


@layer(NCHW, "conv_2d")
def weights_times_stacked_slices(x):
    columns = fn.stack([x[:, :, i : i + 6, j : j + 5] for i, j in OFFSETS], 2)
    y = fn.matmul(W.reshape(5, -1), fn.reshape(columns, (-1, 18, 30)))
    return fn.reshape(y, (-1, 5, 6, 5))


@layer(NCHW, "conv_2d")
def columns_by_index_arrays(x):
    c, i, j, h, w = np.indices((3, 3, 2, 6, 5)).reshape(5, 18, 30)
    columns = fn.reshape(fn.transpose(x[:, c, i + h, j + w], (1, 2, 0)), (18, -1))
    return fn.matmul(W.reshape(5, -1), columns)


@layer(NHWC, "conv_2d")
def sum_of_shifted_products(x):
    terms = (fn.matmul(x[:, i : i + 6, j : j + 5], W[:, :, i, j].T) for i, j in OFFSETS)
    return sum(terms, W[:, 0, 0, 0])


@layer(NHWC, "conv_2d", "conv_2d")
def two_sums_in_one(x):
    return sum_of_shifted_products(x) + sum_of_shifted_products(abs(x))


@layer(NCHW, "conv_2d")
def loops_over_the_kernel(x):
    def add_tap(i, j, y):
        top, left = i.value.dim, j.value.dim
        patch = x[:, :, top : top + 6, left : left + 5]
        return [y + f.einsum("nchw,fc->nfhw", patch, fn.lift(W)[:, :, top, left])]

    def add_row(i, y):
        return fn.for_loop(0, 2, lambda j, y: add_tap(i, j, y), y)

    return fn.for_loop(0, 3, add_row, fn.zeros((x.shape[0], 5, 6, 5), "f4"))[0]


@layer(NCHW, "conv_2d")
def strided_pointwise(x):
    return f.einsum("nchw,fc->nfhw", x[:, :, ::2, ::2], W[:, :, 0, 0])


@layer(("n 9 3", (9, 3)), "conv_2d")
def one_dimension(x):
    return f.einsum("nlck,fck->nlf", f.sliding_window_view(x, 3, 1), W[..., 0])


@layer(("n 8 6", (8, 6)), "conv_2d")
def one_channel(x):
    return f.einsum("nhwij,fij->nfhw", f.sliding_window_view(x, (3, 2), (1, 2)), W[:, 0])


@layer(NHWC, "conv_2d")
def flipped_kernel(x):
    return f.tensordot(
        f.sliding_window_view(x, (3, 2), (1, 2))[..., ::-1, ::-1], W, ((3, 4, 5), (1, 2, 3))
    )


@layer(NCHW, "depthwise_conv_2d")
def depthwise_by_einsum(x):
    return f.einsum("nchwij,cij->nchw", f.sliding_window_view(x, (3, 2), (2, 3)), W[0])


@layer(NHWC, "depthwise_conv_2d")
def depthwise_by_sum(x):
    return fn.sum(f.sliding_window_view(x, (3, 2), (1, 2)) * W[0], (4, 5))


@layer(NHWC, "depthwise_conv_2d")
def depthwise_by_shifts(x):
    return sum(x[:, i : i + 6, j : j + 5] * W[0, :, i, j] for i, j in OFFSETS)


@layer(NCHW, "max_pool_2d")
def pool_by_reshaping(x):
    return fn.max(fn.reshape(x, (-1, 3, 4, 2, 3, 2)), (3, 5))


@layer(NHWC, "max_pool_2d")
def pool_one_axis_at_a_time(x):
    return fn.max(fn.max(fn.reshape(x, (-1, 4, 2, 3, 2, 3)), 4), 2)


@layer(NCHW, "max_pool_2d")
def pool_with_padding(x):
    windows = f.sliding_window_view(padded(x, -np.inf), (3, 3), (2, 3))
    return fn.max(windows[:, :, ::2, ::2], (4, 5))


@layer(NHWC, "max_pool_2d")
def pool_by_slices(x):
    a, b, c, d = (x[:, i::2, j::2] for i in (0, 1) for j in (0, 1))
    return fn.apply("maximum", fn.apply("maximum", a, b), fn.apply("maximum", c, d))


@layer(NHWC, "average_pool_2d")
def average_by_reshaping(x):
    return fn.mean(fn.reshape(x, (-1, 4, 2, 2, 3, 3)), (2, 4))


@layer(NHWC, "softmax")
def softmax_of_an_inner_axis(x):
    e = exp(x - fn.max(x, 1, keepdims=True))
    return e / fn.sum(e, 1, keepdims=True)


@layer(NHWC, "softmax")
def softmax_of_scipy(x):
    return f.softmax(x, -1)


@layer(NHWC, "sigmoid")
def sigmoid(x):
    return 1 / (1 + exp(-x))


@layer(NHWC, "sigmoid")
def silu(x):
    return x / (exp(-x) + 1)


@layer(NHWC, "sigmoid")
def sigmoid_as_a_ratio(x):
    return exp(x) / (1 + exp(x))


@layer(NHWC, "sigmoid")
def sigmoid_by_sign(x):
    return fn.where(x >= 0, sigmoid(x), sigmoid_as_a_ratio(x))


@layer(NHWC, "gelu")
def gelu_by_erf(x):
    return x * (1 + fn.apply("erf", x / 2**0.5)) / 2


@layer(NHWC, "gelu")
def gelu_by_tanh_in_double_precision(x):
    return 0.5 * x * (1 + fn.apply("tanh", np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


@layer(NHWC, "gelu")
def gelu_with_the_half_inside(x):
    return x * (0.5 + 0.5 * fn.apply("tanh", 0.7978845608 * x * (1 + 0.044715 * x * x)))


@layer(NHWC, "leaky_relu")
def leaky(x):
    return fn.where(x > 0, x, 0.1 * x)


@layer(NHWC)
def near_gelu(x):
    return 0.5 * x * (1 + fn.apply("tanh", math.sqrt(2 / math.pi) * (x + 0.045 * x**3)))


@layer(("n 4 4", (4, 4)))
def near_softmax(x):
    return exp(x) / fn.sum(exp(x), 1)[:, :, None]


@layer(NHWC)
def stencil_with_holes(x):
    return x[:, :-2, 1:-1] + x[:, 2:, 1:-1] + x[:, 1:-1, :-2] + x[:, 1:-1, 2:]


@layer(NHWC)
def weights_that_vary_by_position(x):
    return fn.sum(f.sliding_window_view(x, 3, 1) * data(6, 6, 1, 3, dtype="f4"), -1)


@layer(NHWC)
def dense_on_a_flattened_crop(x):
    return fn.matmul(fn.reshape(x[:, :3, :2], (-1, 18)), W.reshape(5, -1).T)
