"""The table of rules that turn ops into builtins, and of the ops that have none."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from ir.graph import Region
from lowering.export.expansion import key_of
from lowering.export.limits import IN_NO_FORMAT
from lowering.tflite.graph import Graph
from lowering.tflite.model import Tensor

Rule: TypeAlias = Callable[..., Tensor | Sequence[Tensor]]
"""Takes the graph, the op, the node, and a tensor for each operand.

It need only handle the forms of the op that `lowering.tflite.legalisation` leaves.
"""
AnyRule = TypeVar("AnyRule", bound=Rule)

RULES: dict[str, Rule] = {}

DECLINED = {
    **IN_NO_FORMAT,
    "nextafter": "depends on the precision, which the file does not keep",
    "spacing": "depends on the precision, which the file does not keep",
}


def lowers(*keys: str) -> Callable[[AnyRule], AnyRule]:
    def register(rule: AnyRule) -> AnyRule:
        RULES.update(dict.fromkeys(keys, rule))
        return rule

    return register


def lower_region(graph: Graph, region: Region, arguments: Sequence[Tensor]) -> list[Tensor]:
    """Emit `region`, whose captures `graph` knows, and give its results."""
    graph.bind(region.params, arguments, region.sizes)
    for node in region.nodes:
        graph.location = node.location
        operands = (graph.tensors[operand] for operand in node.operands)
        results = RULES[key_of(node.op)](graph, node.op, node, *operands)
        graph.bind(node.results, [results] if isinstance(results, Tensor) else results, node.sizes)
    return [graph.tensors[result] for result in region.results]
