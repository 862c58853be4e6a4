"""Our table says what LiteRT's generated schema says."""

import numpy as np
import pytest

from lowering.tflite import schema
from tests.runtimes import needs

generated = needs("ai_edge_litert.schema_py_generated")


class Recorder:
    def __getattr__(self, method):
        return lambda slot, value, default: vars(self).update(call=(method, slot, default))


@pytest.mark.parametrize("table", schema.TABLES)
def test_fields_have_their_slots_types_and_defaults(table):
    for name, field in schema.TABLES[table].items():
        add = getattr(generated, f"{table}Add{name.title().replace('_', '')}")
        add(recorder := Recorder(), 0)
        is_scalar = field.type in np.sctypeDict
        kind = field.type.capitalize() if is_scalar else "UOffsetTRelative"
        assert recorder.call == (f"Prepend{kind}Slot", field.slot, field.default), name


def test_enumerations_have_their_numbers():
    pairs = [
        (generated.BuiltinOperator, schema.BUILTINS.items()),
        (generated.BuiltinOptions, schema.OPTIONS.values()),
        (generated.TensorType, [(t.name.upper(), n) for t, n in schema.TENSOR_TYPES.items()]),
        (generated.Padding, schema.Padding.__members__.items()),
        (generated.ActivationFunctionType, schema.Activation.__members__.items()),
    ]
    for theirs, ours in pairs:
        assert {name: getattr(theirs, name) for name, _ in ours} == dict(ours)
    assert schema.OPTIONS.keys() <= schema.BUILTINS.keys()
