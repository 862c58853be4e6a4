import pytest

from lowering.native.runtime.host import thread_count
from lowering.native.runtime.subset.loader import native
from lowering.native.runtime.support import pool


@pytest.fixture
def set_threads():
    native(pool.threads)
    yield pool.set_threads
    pool.set_threads(thread_count())
