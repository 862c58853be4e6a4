"""LLVM text to machine code, and machine code to addresses."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from lowering.native.runtime.cache import cached
from lowering.native.runtime.host import Cpu, host

LOCK = threading.RLock()
"""Held while LLVM works, and across `fork`, so that no child inherits LLVM in mid-step."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )

# Vectors, unrolling and loop order are decided before LLVM, and its back end hoists and shares
# what is left. The standard pipelines would double the compile time.
_PASSES = (
    "always_inliner",
    "global_dead_code_eliminate",
    "sroa",
    "instruction_combine",
    "simplify_cfg",
    "loop_rotate",
)


class Code:
    """Machine code in memory, for as long as this object lives."""

    def __init__(self, key: str, make_text: Callable[[], str]) -> None:
        """`key` determines the text, which is made only if the disk has no code for it."""
        cpu = host()
        key = "\n".join([_version(), cpu.triple, cpu.name, *sorted(cpu.features), key])
        image = cached(key, lambda: compile_text(make_text(), cpu))
        with LOCK:
            # An engine each, since MCJIT frees nothing before its own end. ORC leaks each library.
            self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(cpu))
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(image))
            self._engine.finalize_object()

    def address(self, name: str) -> int:
        with LOCK:
            return int(self._engine.get_function_address(name))

    def keep_forever(self) -> None:
        """For code that threads and arrays still run while the interpreter shuts down."""
        self._engine.detach()


def publish(name: str, address: int) -> None:
    """Lets code that is loaded later refer to `name`."""
    with LOCK:
        llvm.add_symbol(name, address)


def compile_text(text: str, cpu: Cpu) -> bytes:
    """An object file. A context of its own keeps its types and constants from piling up."""
    with LOCK, llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        machine = _shared_machine(cpu)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        # A builder leaks 1.5 KB, but llvmlite does not promise that one can run twice.
        tuning = llvm.create_pipeline_tuning_options()
        _pipeline().run(module, llvm.create_pass_builder(machine, tuning))
        return bytes(machine.emit_object(module))


@functools.cache
def _pipeline() -> Any:
    """Made once, as llvmlite never frees one."""
    passes = llvm.create_new_module_pass_manager()
    for name in _PASSES:
        getattr(passes, f"add_{name}_pass")()
    return passes


def _machine(cpu: Cpu) -> Any:
    _initialise_llvm()
    features = sorted(name if name[0] == "-" else f"+{name}" for name in cpu.features)
    target = llvm.Target.from_triple(cpu.triple)
    return target.create_target_machine(cpu.name, ",".join(features), opt=2, jit=True)


_shared_machine = functools.cache(_machine)


@functools.cache
def _initialise_llvm() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


@functools.cache
def _version() -> str:
    """All that decides the code for a text, but for the CPU."""
    return f"{llvmlite.__version__} {llvm.llvm_version_info} {Path(__file__).read_bytes()!r}"
