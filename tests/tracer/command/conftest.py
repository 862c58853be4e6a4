import shlex
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from tracer.command import main

MODEL = """\
import numpy as np

SIZE = 3

def predict(x, w):
    return np.tanh(x @ w)

def split(x, heads, mode="sum", flip=False):
    y = x.reshape(heads, -1)
    y = y[::-1] if flip else y
    return {mode: getattr(y, mode)(axis=1), "first": y[0]}

def flat(params, x):
    return x @ params["layers.0.w"] + params["layers.1.w"][0]

def nested(params, x):
    first, second = params["layers"]
    return x @ first["w"] + second["w"][0]

def broken(params, x):
    return params["layers"][0]["bias"]

class Filter:
    def __init__(self, decay):
        self.decay = decay

    def step(self, x):
        return self.decay * x
"""
X = np.linspace(-1, 1, 6, dtype=np.float32).reshape(2, 3)
W = np.arange(18, dtype=np.float32).reshape(3, 6) / 16


class Shell:
    """Runs the command in this process."""

    def __call__(self, line):
        result = CliRunner().invoke(main, shlex.split(line))
        assert result.exit_code == 0, result.output
        return result.stdout

    def fails(self, line):
        result = CliRunner().invoke(main, shlex.split(line))
        assert isinstance(result.exception, SystemExit)
        assert result.exit_code != 0
        assert result.stderr.count("Error: ") >= 1
        assert not result.stdout
        return result.stderr


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "my models").mkdir()
    monkeypatch.chdir(folder)
    (folder / "model.py").write_text(MODEL)
    np.save("x.npy", X)
    np.save("w.npy", W)
    yield folder
    for name, module in list(sys.modules.items()):
        if str(folder) in str(getattr(module, "__dict__", {}).get("__spec__")):
            del sys.modules[name]


@pytest.fixture
def shell(folder):
    return Shell()
