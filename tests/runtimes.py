"""Runtimes that have no wheel for some platforms."""

import importlib
import os

import pytest


def needs(module):
    """Import a runtime. Without it the test is skipped by name, but never in CI."""
    if os.environ.get("CI"):
        return importlib.import_module(module)
    return pytest.importorskip(module, reason=f"{module} is not installed for this platform")
