"""From functions to a model in memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from ir.graph import Function
from ir.interface import Interface, output_names, path_name
from ir.ops import Absent, CallOut
from ir.types import TensorType
from lowering.export.defaults import default_shapes
from lowering.export.diagnostics import Refusal, refuse, warn_of_checks
from lowering.export.expansion import key_of
from lowering.export.narrowing import warn_of_narrowing
from lowering.tflite.graph import stored
from lowering.tflite.legalisation import legalise
from lowering.tflite.model import Model, Subgraph, Tensor
from lowering.tflite.rules import DECLINED, lower_region
from lowering.tflite.rules.control import subgraph
from passes import inline
from passes.recognition import recognise

LONGEST_AXIS = 2**31 - 1


def convert(signatures: Mapping[str, Function]) -> Model:
    functions = {name: inline(function) for name, function in signatures.items()}
    legal = {name: legalise(recognise(function)) for name, function in functions.items()}
    refuse((refusal for f in legal.values() for refusal in _refusals(f)), "TFLite")
    warn_of_checks(list(functions.values()))
    warn_of_narrowing(list(functions.values()))
    model = Model([_signature(name, function) for name, function in legal.items()])
    for entry, (name, function) in zip(model.signatures, functions.items()):
        for tensor, shape in zip(entry.inputs, default_shapes(function)):
            tensor.default_shape = shape
        interface = _interface(function)
        for index, first in interface.state.items():
            key = f"initial:{name}:{path_name(interface.paths[index])}"
            model.metadata[key] = Tensor(stored(TensorType.of(first)), data=first)
    return model


def _interface(function: Function) -> Interface:
    assert function.interface, "only the entry of a program can be saved"
    return function.interface


def _names(function: Function) -> tuple[list[str], list[str]]:
    interface = _interface(function)
    return list(map(path_name, interface.paths)), output_names(interface)


def _refusals(function: Function) -> Iterator[Refusal]:
    for node in function.walk():
        if (key := key_of(node.op)) in DECLINED:
            name = node.op.name if isinstance(node.op, CallOut | Absent) else key
            yield Refusal(f"{name} {DECLINED[key]}", node.location)
        if any(isinstance(n, int) and n > LONGEST_AXIS for x in node.results for n in x.shape):
            yield Refusal(f"an axis has more than {LONGEST_AXIS} elements", node.location)
    inputs, outputs = _names(function)
    for role, names in (("inputs", inputs), ("outputs", outputs)):
        repeated = (name for name, count in Counter(names).items() if count > 1)
        yield from (Refusal(f"two {role} would be named {name!r}") for name in repeated)
    if not outputs:
        yield Refusal(f"{function.name} returns no array and writes to none")


def _signature(name: str, function: Function) -> Subgraph:
    types = [param.type for param in function.params]
    entry = subgraph(name, types, lambda g, inputs: lower_region(g, function, inputs))
    inputs, outputs = _names(function)
    for tensor, label in zip(entry.inputs + entry.outputs, inputs + outputs, strict=True):
        tensor.name = label
    return entry
