import pytest

from ir.errors import Error
from tracer.backends import backend_named


def test_an_unknown_backend_lists_the_known_ones():
    with pytest.raises(Error, match=r"no backend 'gpu'\nhint: choose 'native' or 'numpy'"):
        backend_named("gpu")
