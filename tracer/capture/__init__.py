"""Capture: running the user's function on stand-ins, to find the IR that it computes.

The modules refer to each other in a ring, as Python's own objects, calls and control flow do. So
they import modules rather than names, and use them only once they are called.
"""

from tracer.capture.context import is_tracing
from tracer.capture.importing import call_function
from tracer.capture.snapshots import Snapshot, snapshot
from tracer.capture.specialising import Specialisation, specialise

__all__ = ["Snapshot", "Specialisation", "call_function", "is_tracing", "snapshot", "specialise"]
