import attrs
import numpy as np
import pytest

from ir.ops import UFUNCS
from ir.types import F32, F64
from lowering.native.maths import NAMES, Kernel, kernels
from lowering.native.runtime import ARM64, host, machine_code
from tests.lowering.native.maths.harness import apply, loop_text, samples, special_values, ulps

pytestmark = pytest.mark.parametrize("dtype", [F32, F64], ids=str)
every_name = pytest.mark.parametrize("name", sorted(NAMES))


def assert_like_numpy(name, dtype):
    """Gives the operands and the results."""
    specials = special_values(name, dtype)
    operands = [np.concatenate(pair) for pair in zip(specials, samples(name, dtype, 4000))]
    got = apply(name, host().lanes(dtype), *operands)
    with np.errstate(all="ignore"):
        expected = UFUNCS[name].function(*operands)
    errors = ulps(got, expected)
    assert errors.max() <= 4, [x[errors.argmax()] for x in operands]
    numbers = ~np.isnan(expected)
    assert np.array_equal(np.signbit(got[numbers]), np.signbit(expected[numbers]))
    head = slice(len(specials[0]))
    assert np.array_equal(np.isinf(got[head]), np.isinf(expected[head]))
    return operands, got


@every_name
def test_is_like_numpy_with_the_same_bits_in_one_lane(name, dtype):
    operands, got = assert_like_numpy(name, dtype)
    np.testing.assert_array_equal(apply(name, 1, *operands), got)


@every_name
def test_is_like_numpy_without_fused_multiply_add(name, dtype, monkeypatch):
    monkeypatch.setattr(kernels, "host", lambda: attrs.evolve(host(), triple="x86_64", features=()))
    assert_like_numpy(name, dtype)


@pytest.mark.parametrize("lanes", [2, 3, 32])
def test_a_rare_lane_does_not_change_its_neighbours(lanes, dtype):
    x = np.linspace(-9, 9, 96, dtype=dtype)
    x[::7] = 1e30
    np.testing.assert_array_equal(apply("sin", lanes, x), apply("sin", 1, x))


def test_whole_answers_are_exact(dtype):
    lanes, n = host().lanes(dtype), np.arange(11, dtype=dtype)
    assert np.array_equal(apply("log10", lanes, (10 ** np.arange(11)).astype(dtype)), n)
    assert np.array_equal(apply("log2", lanes, 2**n), n)
    assert np.array_equal(apply("exp2", lanes, -n), 0.5**n)
    base, exponent = (grid.ravel() for grid in np.mgrid[-27:28, :6])
    got = apply("power", lanes, base.astype(dtype), exponent.astype(dtype))
    assert np.array_equal(got, base**exponent)


@pytest.mark.parametrize("name", ["sin", "cos", "tanh", "erf"])
def test_bounded_functions_reach_one_and_never_pass_it(name, dtype):
    x = np.concatenate([*samples(name, dtype, 4000), [0, np.pi / 2, 50]], dtype=dtype)
    assert np.nanmax(abs(apply(name, host().lanes(dtype), x))) == 1


@pytest.mark.parametrize("name", ["power", "sin", "erfc"])
def test_compiles_for_arm64(name, dtype):
    image = machine_code(loop_text(Kernel(name, dtype, ARM64.lanes(dtype))), ARM64)
    assert image[:4] == b"\x7fELF" and image[18] == 183
