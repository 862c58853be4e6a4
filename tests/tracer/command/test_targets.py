import re
import subprocess
import sys

import pytest

from tests.tracer.command.conftest import MODEL

DOUBLE = "def double(x):\n    return x + x\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize(
    "words",
    [
        "model.py:predict 'f32[2,3]' 'float32[3, 6]'",
        "model:predict x.npy w.npy",
        "model.py:predict w=w.npy x=F32[2,3]",
        "model.py:predict x=x.npy w.npy",
        "'../my models/model.py:predict' x.npy w.npy --optimize",
    ],
)
def test_ways_to_give_a_function_and_its_arguments(words, shell):
    assert "func @predict(%x: f32[2, 3], %w: f32[3, 6]) {" in shell(f"dump {words}")


def test_literals_are_baked_in(shell):
    text = shell("dump model.py:split f32[12] heads=4 mode=max flip=false")
    assert "func @split(%x: f32[12]) {" in text
    assert '"max"' in text
    assert text == shell("dump model.py:split f32[12] 4 \"'max'\" False")
    assert text != shell("dump model.py:split f32[12] 4 max true")


def test_the_target_is_an_expression(shell):
    assert "0.25" in shell("dump 'model.py:Filter([0.5, 0.25][1:][0]).step' f32[n]")
    assert "-1.5" in shell("dump 'model.py:lambda x, k: x * k' f32[n] -1.5")


def test_decorated_functions(shell, folder):
    write(folder, {"fast.py": f"import tracer\n@tracer.jit\n{DOUBLE}"})
    write(folder, {"traced.py": f"import tracer\n@tracer.trace(tracer.spec('i8[n]'))\n{DOUBLE}"})
    assert shell("dump fast.py:double i8[n]") == shell("dump traced.py:double")
    assert "its inputs are x=i8[n]" in shell.fails("dump traced.py:double i8[n]")


@pytest.mark.parametrize(
    ("files", "target"),
    [
        ({"a/m.py": "from helper import double", "a/helper.py": DOUBLE}, "a/m.py"),
        ({"a/m.py": "from .b import double", "a/b.py": DOUBLE, "a/__init__.py": ""}, "a/m.py"),
        ({"a/m.py": "from a.b import double", "a/b.py": DOUBLE, "a/__init__.py": ""}, "a.m"),
        ({"m.py": "from ir import double", "ir.py": DOUBLE}, "m.py"),
        (
            {
                "m.py": "import passes.b\ndouble = passes.b.double",
                "passes/b.py": DOUBLE,
                "passes/__init__.py": "",
            },
            "m.py",
        ),
        ({"ir.py": DOUBLE}, "ir.py"),
        ({"passes.py": DOUBLE}, "passes"),
        ({"json.py": DOUBLE}, "json.py"),
        ({"m.v2.py": f"print('loading')\n{DOUBLE}"}, "m.v2.py"),
        ({"m.py": f"import argparse\nargparse.ArgumentParser().parse_args()\n{DOUBLE}"}, "m.py"),
        ({"m.py": f"{DOUBLE}if __name__ == '__main__':\n    1 / 0"}, "m.py"),
    ],
)
def test_where_the_code_may_lie(files, target, shell, folder):
    write(folder, files)
    assert shell(f"dump {target}:double f32[n] --optimize").startswith("tir 1\n\nfunc @double(")


def test_a_source_saved_on_windows(shell, folder):
    (folder / "m.py").write_text(MODEL, encoding="utf-8-sig", newline="\r\n")
    assert shell("dump m.py:predict x.npy w.npy") == shell("dump model.py:predict x.npy w.npy")


def test_a_namesake_beside_the_model_in_a_new_process(folder):
    files = {"a/m.py": "from ir import double", "a/ir.py": DOUBLE, "a/lowering.py": "1 / 0"}
    write(folder, files)
    command = [sys.executable, "-m", "tracer", "compile", "a/m.py:double", "f32[n]", "-o", "out.py"]
    assert subprocess.check_output(command, text=True) == "Wrote out.py\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("absent.py:f", r"cannot read .*absent\.py"),
        ("absent.module:f", "No module named 'absent'"),
        ("absent.tir", r"cannot read absent\.tir"),
        ("model", "'model' is not a target"),
        ("model.py", r"no function is named\nhint: .* are predict, split,"),
        ("model.py:predic", r"model\.py does not define predic\n"),
        ("model.py:predict(", "is not an expression"),
        ("model.py:SIZE", "SIZE is not a function"),
        ("model.py:Filter().step", "missing 1 required positional argument: 'decay'"),
        ("model.py:predict x.npy", r"predict\(x, w\): missing a required argument: 'w'"),
        ("model.py:predict x.npy w.npy w.npy", "too many positional arguments"),
        ("model.py:predict x.npy weights=w.npy", "unexpected keyword argument 'weights'"),
        ("model.py:predict x=x.npy x=x.npy", "x is given twice"),
        ("model.py:predict x.npy w=w.npy --bind w=w.npy", "w is given twice"),
        ("model.py:predict x.npy --bind w.npy", "needs a name"),
        ("model.py:predict x.npy --bind w=w.txt", r"must end in \.npy or"),
        ("model.py:predict f33[2,3] w.npy", "unknown dtype 'f33'"),
        ("model.py:predict f32[2, 3] w.npy", "is not a spec"),
        ("model.py:predict f32 w.npy", "is not a spec"),
        ("model.py:predict x.csv w.npy", "is no spec, array file or literal"),
        ("model.py:predict y.npy w.npy", r"cannot read y\.npy"),
        ("model.py:predict x.npy x.npy", r"model\.py:6: .*\n    return np\.tanh\(x @ w\)"),
        ("model.py:predict x.npy w.npy --optimise", "No such option.*--optimize"),
    ],
)
def test_a_mistake_is_one_message(words, message, shell):
    assert re.search(message, shell.fails(f"dump {words}"))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import json\njson.loads('')", r"m\.py:2: JSONDecodeError: .*\n    json\.loads\(''\)\n$"),
        ("\ndef f(:", r"m\.py:2: SyntaxError: invalid syntax\n    def f\(:\n$"),
        ("import sys\nsys.exit(0)", r"m\.py:2: SystemExit: 0"),
        ("def f(x):\n    return y", r"m\.py:2: NameError: name 'y' is not defined"),
    ],
)
def test_a_fault_in_the_users_code_shows_its_line(source, message, shell, folder):
    write(folder, {"m.py": source})
    assert re.search(message, shell.fails("dump m.py:f f32[n]"))
