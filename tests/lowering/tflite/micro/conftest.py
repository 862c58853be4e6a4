import pytest

from lowering.tflite.micro.runner import Runner
from tests.runtimes import needs


@pytest.fixture(scope="session")
def micro():
    needs("tflite_micro")
    with Runner(seconds=30) as runner:
        yield runner
