"""Smaller files: weights in `float16` or `int8`, or the whole computation in `int8`."""

from __future__ import annotations

from collections.abc import Mapping

import attrs

from ir.errors import ExportError
from ir.graph import Function
from lowering.export.written import Calls
from lowering.tflite.model import Model, Tensor
from lowering.tflite.options import Options
from lowering.tflite.quantisation import weights
from lowering.tflite.quantisation.calibration import ranges_of
from lowering.tflite.quantisation.full import Quantiser
from lowering.tflite.quantisation.parameters import as_int8
from lowering.tflite.quantisation.selection import kept_in_float
from lowering.tflite.schema import first_value_key

TOLERANCES = {"float16": 0.02, "dynamic": 0.25, "int8": 0.25}


def quantise(
    model: Model, functions: Mapping[str, Function], options: Options, examples: Calls
) -> tuple[Model, dict[Tensor, Tensor]]:
    """A new model, and for each result of the old one that it no longer has, its `int8` twin.

    `functions` are what the signatures were lowered from.
    """
    kept = kept_in_float(model, options.keep_float)
    if options.quantize != "int8":
        change = weights.halved if options.quantize == "float16" else weights.dynamic
        entries = [weights.compressed(entry, change, kept) for entry in model.signatures]
        return attrs.evolve(model, signatures=entries), {}
    entries, twins, metadata = [], dict[Tensor, Tensor](), dict(model.metadata)
    for entry in model.signatures:
        if entry.name not in examples:
            raise ExportError(
                "quantize='int8' needs examples" + f" for {entry.name}" * (len(functions) > 1),
                hint="pass some typical inputs, from which it learns the range of each array",
            )
        ranges = ranges_of(entry, functions[entry.name], examples[entry.name])
        quantiser = Quantiser(ranges, kept)
        entries.append(quantiser.subgraph(entry, options.io == "quantized"))
        twins |= quantiser.computed
        for x in entries[-1].inputs:
            if x.quantisation and (key := first_value_key(entry.name, str(x.name))) in metadata:
                metadata[key] = as_int8(metadata[key], x.quantisation)
    return Model(entries, metadata), twins
