"""Ops as ONNX operators."""

from lowering.onnx.rules import arithmetic, control, layers, layout  # noqa: F401
from lowering.onnx.rules.table import DECLINED, RULES, lower_region

__all__ = ["DECLINED", "RULES", "lower_region"]
