import doctest
import re
from pathlib import Path

import pytest

from ir.ops import PRIMITIVES, ROUTINES, UFUNCS
from ir.text import parse, to_text
from passes import PASSES

MANUAL = (Path(__file__).parents[3] / "docs" / "ir.md").read_text("utf-8")


@pytest.mark.parametrize("example", re.findall(r"```tir\n(.*?)\n```", MANUAL, re.S), ids=len)
def test_each_example_is_as_the_printer_has_it(example):
    assert to_text(parse(example), locations=True).endswith(example)


def test_the_python_examples_run():
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", MANUAL, re.S))
    test = doctest.DocTestParser().get_doctest(examples, {}, "ir.md", None, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted
    assert not failed


def test_every_op_and_pass_is_listed():
    mentioned = set(re.findall(r"\w+", " ".join(re.findall(r"(?<!`)`([^`\n]+)`", MANUAL))))
    assert not {*PRIMITIVES, *UFUNCS, *ROUTINES, *PASSES} - mentioned
