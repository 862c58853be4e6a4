import pytest

from lowering.onnx.runner import Runner
from tests.runtimes import needs

needs("onnx")


@pytest.fixture(scope="session")
def runtime():
    needs("onnxruntime")
    with Runner(seconds=30) as runner:
        yield runner
