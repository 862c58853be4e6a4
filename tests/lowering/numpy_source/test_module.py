"""Saved modules stand alone, and behave as the original function did."""

import io
import runpy
import subprocess
import sys
from types import SimpleNamespace

import attrs
import numpy as np
import pytest

from ir import functions as fn
from ir.errors import ExportError
from ir.interface import Attribute, Interface, Output
from ir.interpreter import interpret
from ir.ops import Check, Elementwise
from ir.symbolic import emit, emit_all
from lowering.numpy_source import save
from tests.ir.random_functions import random_sample
from tests.ir.samples import SAMPLES, assert_agrees
from tests.ir.samples.sample import data, function_of

WEIGHTS = data(30, 3, dtype="f4")
STANDALONE = [s for s in SAMPLES if not s.name.startswith(("effects.python", "ufuncs.binary"))]


def loaded(function):
    save(function, file := io.BytesIO())
    exec(file.getvalue().decode(), namespace := {})
    return list(namespace.values())[-1]


def raises(function, arguments):
    try:
        interpret(function, *arguments)
    except Exception as error:
        return type(error)


@pytest.mark.parametrize("sample", [*STANDALONE, *map(random_sample, range(120, 160))], ids=str)
@pytest.mark.slow
def test_agrees_with_the_interpreter_on_arrays_in_any_order(sample):
    function, entry = sample.function, loaded(sample.function)

    def executable(*arguments):
        turned = [np.array(argument, order="F") for argument in arguments]
        results = entry(*turned)
        for index, (argument, after) in enumerate(zip(arguments, turned)):
            if index in function.interface.writes:
                argument[...] = after
            assert argument.tobytes() == after.tobytes()
        return [np.asarray(result, order="C") for result in results]

    for arguments in sample.calls:
        if error := raises(function, arguments):
            with pytest.raises(error):
                executable(*(argument.copy() for argument in arguments))
        else:
            assert_agrees(
                executable, attrs.evolve(sample, build=lambda: function, calls=[arguments])
            )


def model(x):
    return [emit(Elementwise("erf"), x @ fn.lift(WEIGHTS))]


def test_runs_with_only_numpy_and_the_standard_library(tmp_path):
    x = data(2, 30, dtype="f4")
    function = function_of(model, [x], shapes={"x": "batch 30"})
    (folder := tmp_path / "a folder").mkdir()
    save(function, folder / "m.py")
    np.save(tmp_path / "x.npy", x)
    script = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["ir", "passes", "lowering", "tracer", "attrs", "scipy"]))
        sys.path.append("a folder")
        import m, numpy
        numpy.save("y.npy", m.model(numpy.load("x.npy"))[0])
    """
    subprocess.run([sys.executable, "-I", "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), interpret(function, x)[0], rtol=1e-5)


def test_data_of_another_save_is_refused(tmp_path):
    x = data(30, dtype="f4")
    save(function_of(model, [x]), tmp_path / "m.py")
    save(function_of(lambda x: [x @ fn.lift(WEIGHTS + 1)], [x]), tmp_path / "other.py")
    (tmp_path / "other.py.npz").replace(tmp_path / "m.py.npz")
    with pytest.raises(ImportError, match="was not saved with this module"):
        runpy.run_path(str(tmp_path / "m.py"))


def test_a_call_out_is_refused_with_its_line_and_nothing_is_written(tmp_path):
    (sample,) = (s for s in SAMPLES if s.name == "effects.python_calls_in_order")
    with pytest.raises(ExportError, match=r"model\.py:7: cannot save a call to print"):
        save(sample.function, tmp_path / "m.py")
    assert not list(tmp_path.iterdir())


def test_containers_kinds_and_state():
    def step(w, x, count, mean):
        total = (w * x).sum()
        return [total, total, total, count + 1, mean + x]

    paths = (("params", "blocks", 0, Attribute("w")), ("x",), ("state", "count"), ("state", "mean"))
    returns = {"a": [Output(0, "array"), None], 2: (Output(1, "scalar"), Output(2, "number"), "s")}
    state = {2: np.array(7), 3: np.ones(100)}
    function = function_of(step, [np.ones(100), np.ones(100), *state.values()])
    entry = loaded(attrs.evolve(function, interface=Interface(paths, returns, (2, 3), state)))
    for _ in range(2):
        result = entry(x=np.ones(100), params={"blocks": [SimpleNamespace(w=np.full(100, 2.0))]})
    assert result == {"a": [200, None], 2: (200, 200, "s")}
    assert list(map(type, [result["a"][0], *result[2]])) == [np.ndarray, np.float64, float, str]
    kept = entry.__wrapped__.__globals__
    assert (kept["STATE_COUNT"], kept["STATE_MEAN"][0]) == (9, 3)
    assert state[2] == 7


def test_arguments_that_the_code_was_not_made_for_are_refused():
    def scale(x, y):
        return [x * y]

    x = data(4, dtype="f4")
    entry = loaded(function_of(scale, [x, x], ["x"], {"x": "n", "y": "n"}))
    with pytest.raises(TypeError, match=r"y must be float32\[4\], not float64\[4\]"):
        entry(x, data(4))
    with pytest.raises(TypeError, match=r"y must be float32\[4\], not float32\[1\]"):
        entry(x, x[:1].copy())
    with pytest.raises(TypeError, match="is written"):
        entry([1.0, 2, 3, 4], x)
    with pytest.raises(TypeError, match="not a MaskedArray"):
        entry(x, np.ma.array(x.copy()))
    with pytest.raises(ValueError, match="overlaps"):
        entry(x, x[::-1])
    entry(x, [0, 0, 0, 0])
    assert not x.any()


ODD = [
    "np",
    "lambda",
    "range",
    "zip",
    "_erf",
    "1st",
    "",
    "é",
    "\ufb01",
    "fi",
    'a"\n) or exit(3) #',
    "__debug__",
]


@pytest.mark.parametrize("text", ODD, ids=ascii)
def test_names_and_messages_stay_text(text):
    def body(x, y):
        table = fn.lift(np.arange(70.0))
        total = emit(Elementwise("erf"), x) + y + table
        x.value.name = table.value.name = total.value.name = text
        emit_all(Check("ValueError", text + "{} {x} '''\\"), y > 0, y)
        return fn.for_loop(0, 2, lambda _, z: [z * total], total)

    arguments = [data(70), np.array(1.5)]
    function = function_of(body, arguments)
    paths = ((text, text), ("fi2", Attribute(text)))
    interface = Interface(paths, {text: Output(0), "plain": text})
    entry = loaded(attrs.evolve(function, name=text, interface=interface))
    result = entry({text: arguments[0]}, SimpleNamespace(**{text: 1.5}))
    np.testing.assert_array_equal(result[text], interpret(function, *arguments)[0])
    assert result["plain"] == text
    with pytest.raises(ValueError) as caught:
        entry({text: arguments[0]}, SimpleNamespace(**{text: -1.5}))
    assert str(caught.value) == text + "-1.5 {x} '''\\ (model.py:7)"
