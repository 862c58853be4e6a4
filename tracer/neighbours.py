"""Importing this makes sure that no file of the user's hides one of our other packages."""

import importlib.util
import os.path

for _name in ("ir", "passes", "lowering"):
    _found = getattr(importlib.util.find_spec(_name), "origin", None) or _name
    _ours = os.path.join(os.path.dirname(os.path.dirname(__file__)), _name, "__init__.py")
    if os.path.realpath(_found) != os.path.realpath(_ours):
        raise ImportError(f"{_found} hides the package {_name!r} that tracer needs: rename it")
