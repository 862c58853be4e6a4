"""The ways to run a program, each of which is held to NumPy."""

import functools
import importlib
import io
import warnings

import numpy as np

import tracer
from ir.interpreter import interpret
from lowering.export.checking.child import RunError
from lowering.export.checking.written import DEFAULT_SIGNATURE
from passes.pipeline import optimize_for_export
from tests.differential import miniatures
from tests.differential.blurring import Blurred
from tests.differential.case import is_generator
from tests.differential.gradients import compare_gradients
from tests.differential.judging import Mismatch, Undecided, judge

RUNTIMES = {}
"""The child process of each kind of model file, which lives as long as this one."""
_LOSE_NAN = {"MAX_POOL_2D", "AVERAGE_POOL_2D", "MaxPool"}


def _jitted(backend, case, calls=2):
    """Twice, since other data takes other branches, and a second call another way in."""
    jitted = tracer.jit(case.function, backend=backend)
    for seed in range(calls):
        judge(case, case.observe(jitted, seed, False), seed, False)


def _in_miniature(machine, case):
    with miniatures.on(machine):
        _jitted("native", case)


def _as_script(case):
    """It has many paths, and each call costs little."""
    for backend in "numpy", "native":
        _jitted(backend, case, calls=12)


def _is_input(argument):
    return isinstance(argument, np.ndarray | np.generic)


def _traced(case, describe=lambda array: array):
    """The program, with Python's numbers baked in."""
    arguments = case.arguments(0, True)
    arrays = [x for x in arguments if _is_input(x)]
    if len(set(map(id, arrays))) < len(arrays):
        raise Undecided("one array is two arguments")
    if any(map(is_generator, arguments)):
        raise Undecided("only jit takes a generator")
    try:
        return tracer.trace(case.function, *(describe(x) if _is_input(x) else x for x in arguments))
    except Exception as error:
        if isinstance(error, type(case.expected(0, True).error)):
            raise Undecided("it raises as it is traced") from None
        raise


def _judge_program(case, program, **options):
    got = case.observe(lambda *arguments: program(*filter(_is_input, arguments)), 0, True)
    judge(case, got, 0, True, views=False, **options)


def _by_names(case, program, run):
    """A stand-in for `program`, from a function of named inputs that gives outputs in order."""
    want = case.expected(0, True)

    def call(*arrays):
        inputs = dict(zip(program.arguments, arrays))
        outputs = dict(zip(program.outputs, run({x: np.array(a) for x, a in inputs.items()})))
        for name, array in inputs.items():
            if f"{name}.next" in outputs:
                array[...] = outputs.pop(f"{name}.next")
        kinds = (np.asarray if type(x) is np.ndarray else type(x) for x in want.results)
        return [kind(x) if np.ndim(x) == 0 else x for kind, x in zip(kinds, outputs.values())]

    return call


def _interpreted(case):
    program = _traced(case)
    run = lambda inputs: list(map(np.array, interpret(program.function, *inputs.values())))  # noqa: E731
    _judge_program(case, _by_names(case, program, run))


def _as_text(case):
    program = _traced(case)
    for version in program, program.optimize():
        version.save(file := io.BytesIO(), format="tir")
        read = tracer.load(io.BytesIO(file.getvalue()), format="tir", backend="numpy")
        if str(read) != str(version):
            raise Mismatch("the text changes", f"{version}\n{read}")
    _judge_program(case, read)


def _spec(array):
    if np.isscalar(array):  # A spec stands for an array, which `x += 1` would write to.
        return array
    lengths = [f"n{length}" if length > 1 else str(length) for length in array.shape]
    return tracer.spec(f"{array.dtype.name}[{', '.join(lengths)}]")


def _with_symbolic_sizes(case):
    _judge_program(case, _traced(case, _spec))


def _in_file(module, case):
    if case.expected(0, True).error:
        raise Undecided("a file cannot raise")
    blurred = Blurred(case.source, watches_range=True)
    outcome = case.observe(blurred.function, 0, True)
    blurred.note_range(outcome.values + tuple(case.arguments(0, True)))
    if module == "lowering.tflite" and not blurred.is_moderate:
        raise Undecided("it has infinite, huge or tiny numbers")
    program = _traced(case, _spec if len(case.source) % 4 == 0 else lambda array: array)
    with warnings.catch_warnings(action="ignore"):
        save = importlib.import_module(module).save
        written = save(optimize_for_export(program.function), file := io.BytesIO())
    if not blurred.is_finite and _LOSE_NAN & written.report.ops.keys():
        raise Undecided("pooling may lose a NaN")
    written.child = RUNTIMES.setdefault(module, written.child)
    written.child.seconds = 600
    dtypes = [spec.dtype for spec in program.outputs.values()]

    def run(inputs):
        try:
            (outputs,) = written.run(file.getvalue(), DEFAULT_SIGNATURE, [inputs])
        except RunError as error:
            raise RuntimeError(error.message) from None
        return [x.astype(dtype) for x, dtype in zip(outputs.values(), dtypes)]

    _judge_program(case, _by_names(case, program, run), coarse=True)


COMPARISONS = {
    "native": functools.partial(_jitted, "native"),
    **{machine: functools.partial(_in_miniature, machine) for machine in miniatures.MACHINES},
    "numpy": functools.partial(_jitted, "numpy"),
    "script": _as_script,
    "interpreter": _interpreted,
    "text": _as_text,
    "symbolic": _with_symbolic_sizes,
    "litert": functools.partial(_in_file, "lowering.tflite"),
    "onnx": functools.partial(_in_file, "lowering.onnx"),
    "gradients": compare_gradients,
}
