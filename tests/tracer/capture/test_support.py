import re
from pathlib import Path

import numpy as np

from tracer.capture.calls import support

PAGE = (Path(__file__).parents[3] / "docs" / "numpy.md").read_text()


def listed():
    found = {}
    for section in PAGE.split("\n## ")[1:]:
        title, *paragraphs = section.split("\n\n")
        for paragraph in paragraphs:
            status = re.match(r"\*\*(.*?):", paragraph)[1]
            found |= {(title, name): status for name in re.findall(r"`(.*?)`", paragraph)}
    return found


def test_the_page_tells_the_truth():
    if f"NumPy {np.__version__.rpartition('.')[0]}," in PAGE:
        assert support.page() == PAGE
    # Another NumPy has other names, but the same status for those that it shares.
    now = {(title, x): s for title, names in support.statuses().items() for x, s in names.items()}
    shared = now.keys() & listed().keys()
    assert len(shared) > 500
    assert {key: now[key] for key in shared} == {k: s for k, s in listed().items() if k in shared}
