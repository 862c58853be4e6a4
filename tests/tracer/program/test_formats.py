import io
import runpy

import numpy as np
import pytest

from ir.errors import ExportError, LoadError
from tests.runtimes import needs
from tests.tracer.program.test_calls import SCALE
from tracer.program import load, parse, save

W = np.arange(30, dtype=np.float32).reshape(10, 3)


@pytest.fixture
def model():
    return parse(SCALE).bind(w=W, gain=2)


def test_tir_keeps_the_program_as_it_is(model, tmp_path):
    model.save(str(tmp_path / "M.TIR"))
    loaded = load(tmp_path / "M.TIR")
    assert str(loaded) == str(model) != str(model.optimize())
    np.testing.assert_array_equal(loaded(W), 2 * W * W)


def test_file_objects_go_by_format_or_by_name(model, tmp_path):
    model.save(stream := io.BytesIO(), format="tir")
    with (tmp_path / "m.tir").open("wb") as file:
        model.save(file)
    assert (tmp_path / "m.tir").read_bytes() == stream.getvalue()
    stream.seek(0)
    np.testing.assert_array_equal(load(stream, format=".tir")(W), 2 * W * W)


def test_python_source_defines_the_function(model, tmp_path):
    model.save(tmp_path / "m.py")
    np.testing.assert_array_equal(runpy.run_path(str(tmp_path / "m.py"))["scale"](W), 2 * W * W)


def test_signatures_share_a_file(model, tmp_path):
    litert = needs("ai_edge_litert.interpreter")
    save(tmp_path / "m.tflite", {"twice": model, "any": parse(SCALE).bind(w=W)})
    interpreter = litert.Interpreter(model_path=str(tmp_path / "m.tflite"))
    assert interpreter.get_signature_list().keys() == {"twice", "any"}
    outputs = interpreter.get_signature_runner("twice")(x=W)
    np.testing.assert_allclose(outputs["output_0"], 2 * W * W, rtol=1e-6)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda m: m.save("m.bin"), r"cannot write m\.bin\nhint: .* \.tir or \.py or \.tflite"),
        (lambda m: m.save("m.tir", format="pb"), "cannot write the format 'pb'"),
        (lambda m: m.save(io.BytesIO()), "cannot tell the format of a file object"),
        (lambda m: m.save(None), "expected a path or a binary file object"),
        (lambda m: m.save("m.tir", level=3), r"a \.tir file has no option level"),
        (lambda m: m.save("absent/m.tir"), "create its folder first"),
        (lambda m: save("m.py", {"a": m}), r"a \.py file has no signatures"),
        (lambda m: save("m.tflite", {"a": len}), "expected a mapping"),
        (lambda m: save("m.tflite", [m]), "expected a mapping"),
    ],
)
def test_a_refused_save_leaves_nothing(action, message, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ExportError, match=message):
        action(model)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "signature", "message"),
    [
        ("m.tir", None, r"cannot read .*m\.tir"),
        ("m.py", None, r"cannot load .*m\.py"),
        ("m.tir", "encode", "has no signatures"),
    ],
)
def test_refused_loads(name, signature, message, tmp_path):
    with pytest.raises(LoadError, match=message):
        load(tmp_path / name, signature)
