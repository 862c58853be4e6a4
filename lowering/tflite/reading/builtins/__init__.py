"""What each builtin means, written on symbolic arrays."""

from lowering.tflite.reading.builtins import (  # noqa: F401
    arithmetic,
    control,
    images,
    indexing,
    layers,
    shapes,
)
from lowering.tflite.reading.builtins.table import BUILTINS

__all__ = ["BUILTINS"]
