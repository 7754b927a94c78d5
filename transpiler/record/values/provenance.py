"""Tells from a value's origin whether another way of recording could make it a constant."""

from __future__ import annotations

from tostatic.program.ir import Value, values_in
from tostatic.program.ops import HostCall, ListGet, ListLength, phis
from tostatic.program.values import is_array
from .instance import Instance
from .scalars import SymScalar
from .text import LazyCall, is_evaluated


def comes_from_data(key: object) -> bool:
    """Whether an array, a run-time list or a result of a host call goes into the key.

    Neither specialising nor unrolling would make such a key a constant.
    """
    if isinstance(key, Instance):
        return True
    if isinstance(key, tuple | LazyCall):
        parts = key if isinstance(key, tuple) else getattr(key, "args", ())
        return is_evaluated(key) or any(map(comes_from_data, parts))
    pending = [*values_in(key.operand)] if isinstance(key, SymScalar) else []
    seen = set[Value]()
    while pending:
        value = pending.pop()
        if value in seen or (node := value.node) is None:
            continue
        reads_array = not node.regions and any(map(is_array, node.operands))
        if reads_array or isinstance(node.op, HostCall | ListGet | ListLength):
            return True
        seen.add(value)
        sources = (each for phi in phis(node) if phi.result is value for each in phi.sources)
        pending += values_in(*(node.operands[:1] if node.regions else node.operands), *sources)
    return False
