"""The buffer analysis: it turns the IR's pure updates back into writes in place.

`plan_buffers(function, policy)` changes no IR, and takes time linear in it. The `Policy` says what
the backend can do: which nodes give views, and which results could overwrite which operands. The
`Plan` says what it is to do. Scalars are values and have no buffer, so `x[3]` is read at its node.
Calls are opaque: a callee reads its operands, and gives new arrays unless the policy says more.

A backend walks the nodes in order, and holds an address for each value:

1. **A view** has its operand's buffer. If it is in `plan.detached`, it is copied at its node into a
   new buffer, since it is still read after a write to the base. The base is never copied for the
   sake of a slice, but it is if the node that *takes* the slice comes after the write: a pass that
   moves a read (into a kernel, say) should not move it past an update of that array.
2. **A result in `plan.in_place`** is written over the operand given there. Any other result gets a
   new row-major buffer; for an update, that means copying the base first. The results of a call
   out count as new, so a backend copies them.
3. **A loop** owns what it carries. The operands at the positions `plan.copied[node]` are copied
   into new buffers before the first step, and the others are passed by address.
4. **A region** gives its results in the same way: those at `plan.copied[region]` are copied into
   new buffers, and then all are passed by address, at once, to the next step or to the results of
   the `if` or loop. So swapped arrays swap, and an arm that leaves an array alone copies nothing.
   What is passed by address is always the whole of a buffer, row-major, and held by nothing else.
5. **The function** is such a region, so its results are distinct. After its copies, the results at
   the positions `plan.written_back` are copied into their parameters, in any order: no source
   overlaps any destination. The other written parameters already hold their new values.
6. **Buffers are released** at `plan.released[node]` (after it), `plan.released_on_entry[region]`
   and `plan.released_on_exit[region]` (after its copies and write-backs). On each path, each new
   buffer is released exactly once or is returned, but for the temporary copy of a written-back
   result, which the backend drops. No other memory is ever released.

`plan.buffer[value]` is the same `Buffer` for values that are known to have the same memory. That
holds through a loop whose body gives a carried array back in the buffer that it came in, and
through an `if` whose arms give the same buffer. Elsewhere the address depends on the path taken,
and the buffer is `Kind.JOINED`. An argument's memory never enters one of those.

The mappings keyed by node or region give an empty collection where there is nothing to do.
"""

from passes.buffers.analysis import plan_buffers
from passes.buffers.plan import Buffer, Kind, Plan
from passes.buffers.policy import Overwrite, Policy, plain_overwrites, plain_views
from passes.buffers.sharing import share_unwritten

__all__ = [
    "Buffer", "Kind", "Overwrite", "Plan", "Policy", "plain_overwrites", "plain_views",
    "plan_buffers", "share_unwritten",
]  # fmt: skip
