"""Ops as TFLite builtins."""

from lowering.tflite.rules import control, elementwise, layers, layout, reductions  # noqa: F401
from lowering.tflite.rules.table import DECLINED, RULES, lower_region

__all__ = ["DECLINED", "RULES", "lower_region"]
