"""Batching: from a function of one row to a function of many, as a pass from IR to IR.

The rows are always the first axis. An op with a rule works on all of them at once. Any other runs
in a compiled loop over the rows, which is exact whatever each row raises, draws or iterates.
"""

from passes.batching.batcher import BatchError, batch

__all__ = ["BatchError", "batch"]
