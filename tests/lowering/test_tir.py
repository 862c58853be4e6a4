import io
import os

import numpy as np
import pytest

from ir.errors import Error, ExportError, LoadError, ParseError
from ir.interpreter import interpret
from ir.ops import Constant
from ir.text import parse, to_text
from lowering import tir


def model(scale=1, name="w"):
    weights = scale * np.arange(20.0)
    text = f"""func @f() {{
        %{name} = constant {{digest = "{Constant(weights).digest}"}} : f64[20]
        %0 = negative %{name} at "model.py":3
        return %0
    }}"""
    return parse(text, {name: weights})


def assert_is_model(loaded, name="w"):
    assert to_text(loaded, locations=True) == to_text(model(name=name), locations=True)
    assert np.array_equal(interpret(loaded)[0], -np.arange(20.0))


@pytest.fixture
def saved(tmp_path):
    tir.save(model(), path := tmp_path / "m.tir")
    return path


@pytest.mark.parametrize("name", ["w", "file", "layer/w", '"../a\\u0000é"'])
def test_a_pair_of_files(name, tmp_path):
    tir.save(model(name=name), path := tmp_path / "m.tir")
    assert sorted(os.listdir(tmp_path)) == ["m.tir", "m.tir.npz"]
    assert_is_model(tir.load(path), name)


def test_the_data_is_a_plain_npz_file(saved):
    with np.load(f"{saved}.npz") as data:
        assert_is_model(parse(saved.read_text(), data))


def test_a_stream_holds_text_and_data_together():
    tir.save(model(), stream := io.BytesIO())
    assert_is_model(tir.load(io.BytesIO(stream.getvalue())))


def test_without_large_constants_there_is_only_text(tmp_path):
    function = parse("func @f() { return }")
    tir.save(function, stream := io.BytesIO())
    tir.save(function, tmp_path / "m.tir")
    assert os.listdir(tmp_path) == ["m.tir"]
    assert stream.getvalue().decode() == to_text(function) + "\n"
    assert tir.load(io.StringIO(to_text(function))).name == "f"


def test_without_its_data_a_file_loads_but_does_not_run(saved):
    os.remove(f"{saved}.npz")
    with pytest.raises(LoadError, match=r"'w' .* is missing"):
        interpret(tir.load(saved))


@pytest.mark.parametrize("other", [model(2), model(2, "v")])
def test_a_mismatched_pair_is_refused(saved, other):
    text = saved.read_bytes()
    tir.save(other, saved)
    saved.write_bytes(text)
    with pytest.raises(Error, match="does not belong to"):
        tir.load(saved)


def test_damaged_and_pickled_data_are_refused(saved):
    data = saved.with_name("m.tir.npz")
    data.write_bytes(data.read_bytes()[:-30])
    with pytest.raises(LoadError, match=r"cannot read the arrays in .*m\.tir\.npz"):
        tir.load(saved)
    np.savez(data, w=np.array([None]))
    with pytest.raises(LoadError, match="pickle"):
        tir.load(saved)


def test_an_unreadable_text_is_named(saved):
    with pytest.raises(LoadError, match=r"cannot read .*other\.tir"):
        tir.load(saved.with_name("other.tir"))
    saved.write_bytes(b"\xff\xfe")
    with pytest.raises(LoadError, match="not IR text in UTF-8"):
        tir.load(saved)
    saved.write_bytes(b"\xef\xbb\xbftir 1\r\nfunction")
    with pytest.raises(ParseError, match=r"m\.tir:2:1: expected 'func'"):
        tir.load(saved)


def test_a_call_out_is_refused_with_its_line(tmp_path):
    text = 'func @g() {\ncallout.print at "m.py":9\nreturn }\nfunc @f() {\ncall @g()\nreturn }'
    with pytest.raises(ExportError, match=r"m\.py:9: a file cannot hold the call to print"):
        tir.save(parse(text), tmp_path / "m.tir")
    assert not os.listdir(tmp_path)
