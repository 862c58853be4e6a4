"""TFLite files as functions: bytes, then tables, then subgraphs, then IR."""

from lowering.tflite.reading.listing import listing
from lowering.tflite.reading.signatures import load, signature_inputs

__all__ = ["listing", "load", "signature_inputs"]
