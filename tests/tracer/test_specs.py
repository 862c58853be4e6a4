import numpy as np
import pytest

from ir.errors import ParseError
from ir.types import DTYPES
from tracer.specs import Spec, spec


@pytest.mark.parametrize(
    ("text", "dtype", "shape"),
    [
        ("f32[batch, 784]", np.float32, ("batch", 784)),
        ("float32[1, 3]", np.float32, (1, 3)),
        ("F32[1,3]", np.float32, (1, 3)),
        (" i8 [ ?, None ] ", np.int8, (None, None)),
        ("u8[0,]", np.uint8, (0,)),
        ("complex128[größe]", np.complex128, ("größe",)),
        ("bool[]", np.bool_, ()),
    ],
)
def test_spellings(text, dtype, shape):
    assert spec(text) == Spec(np.dtype(dtype), shape)


@pytest.mark.parametrize("name", DTYPES)
def test_a_spec_prints_as_it_is_written(name):
    assert str(spec(f"{name}[n, ?, 2]")) == f"{name}[n, ?, 2]"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f32", "is not a spec"),
        ("f32(1, 3)", "is not a spec"),
        ("f32[1][3]", "is not a spec"),
        ((1, 3), "is not a spec"),
        ("float[3]", "unknown dtype 'float'"),
        ("f32[-1, 3]", "'-1' is not a size"),
        ("f32[..., 3]", "'...' is not a size"),
        ("f32[1,,3]", "'' is not a size"),
        ("f32[2.5]", "'2.5' is not a size"),
        (f"f32[{2**63}]", "is not a size"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(ParseError, match=message) as error:
        spec(text)
    assert error.value.hint
