"""The `tracer` command."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from tracer.backends import DEFAULT_BACKEND
from tracer.command import running
from tracer.command.array_files import array_writer
from tracer.command.failures import Command
from tracer.command.reads import protecting_reads
from tracer.command.saving import save_options, with_save_options
from tracer.command.targets import program_of
from tracer.program.formats import FORMATS, files_written

_TARGET_HELP = """\b
TARGET is one of:
  model.py:predict           a function in a file
  package.module:predict     a function in a module
  "dsp.py:Filter(0.9).step"  any expression after the colon
  model.tir, model.tflite    a saved program, which takes only --bind

\b
Each ARGUMENT goes by position, or as NAME=VALUE:
  "f32[batch,784]"           a spec: dtype and shape, with names or ? for any length
  x.npy                      an example that stands for its spec
  heads=12                   a literal, which becomes part of the program
"""

_FILE = click.Path(path_type=Path, readable=False)
_words = click.argument("words", nargs=-1, metavar="[ARGUMENT]...")
_bind = click.option(
    "--bind",
    "bindings",
    multiple=True,
    metavar="NAME=FILE",
    help="Make an argument constant: weights from a .npy, .npz or .safetensors file.",
)
_signature = click.option("--signature", help="Which to take, of a .tflite file that has several.")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="numpy-tracer")
def main() -> None:
    """Compile NumPy functions to IR text, NumPy source and model files."""


@main.command("dump", cls=Command, epilog=_TARGET_HELP)
@click.argument("target")
@_words
@_bind
@_signature
@click.option("--optimize", is_flag=True, help="Run the standard passes first.")
@click.option("--raw", is_flag=True, help="List a .tflite file's own tensors and ops.")
def dump(
    target: str,
    words: Sequence[str],
    bindings: Sequence[str],
    signature: str | None,
    optimize: bool,
    raw: bool,
) -> None:
    """Print a function's IR."""
    if raw and (words or bindings or signature or optimize):
        raise click.UsageError("--raw takes a .tflite file and nothing else")
    if raw:
        from lowering.tflite.reading import listing

        text = listing(Path(target))
    else:
        program = program_of(target, words, bindings, signature)
        text = str(program.optimize() if optimize else program)
    # As bytes, since IR text is UTF-8 whatever the terminal's encoding.
    click.echo(text.encode())


@main.command("compile", cls=Command, epilog=_TARGET_HELP)
@click.argument("target")
@_words
@_bind
@_signature
@click.option(
    "-o", "--output", type=_FILE, required=True, help=f"The file to write: {', '.join(FORMATS)}."
)
@with_save_options
def compile_(
    target: str,
    words: Sequence[str],
    bindings: Sequence[str],
    signature: str | None,
    output: Path,
    **given: Any,
) -> None:
    """Write a function to a file. A model file is checked in its runtime first."""
    with protecting_reads(files_written(output)):
        program = program_of(target, words, bindings, signature)
        options = save_options(program, given)
    report = program.save(output, **options)
    click.echo(report or f"Wrote {output}")


@main.command("run", cls=Command)
@click.argument("file", type=_FILE)
@click.argument("words", nargs=-1, metavar="[INPUT]...")
@click.option("-o", "--output", type=_FILE, help="Write the outputs to this .npz or .npy file.")
@click.option("--backend", help=f"Load the file, and run it on this.  [default: {DEFAULT_BACKEND}]")
@_signature
def run(
    file: Path,
    words: Sequence[str],
    output: Path | None,
    backend: str | None,
    signature: str | None,
) -> None:
    """Run a .tir file, a .tflite file (in LiteRT, if it can), or an .onnx file in ONNX Runtime.

    Each INPUT is a .npy file or a number, by position or as NAME=VALUE, or a .npz file that holds
    inputs by name.
    """
    write = array_writer(output) if output else None
    with protecting_reads([output] if output else []):
        model = running.open_model(file, signature, backend)
        inputs = running.inputs_of(model, words)
    outputs = model.run(inputs)
    if write:
        write(outputs)
    click.echo(f"Wrote {output}" if write else running.summary(outputs))
