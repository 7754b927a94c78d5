"""Software prefetch of a kernel's cold arrays. The processor's own stops at each page's end."""

from __future__ import annotations

from ..access import is_row
from ..expressions import Load
from ..ir import Kernel, Mode
from .measures import Collapsed
from .reductions import constant_length
from .tree import Body, For, Peeled, Prefetch

_FEWEST_POINTS = 64


def prefetch_cold_rows(kernel: Kernel, loop: Collapsed, body: Body) -> Body:
    """Each row, or each strip of a long row, first asks for memory that later ones will use."""
    if not kernel.cold or (constant_length(loop) or _FEWEST_POINTS) < _FEWEST_POINTS:
        return body
    is_plain = len(body) == 1 and isinstance(body[0], For | Peeled) and not kernel.reductions
    if not is_plain or any(write.mode is not Mode.STORE for write in kernel.writes):
        return body
    accesses = (Load(array, index) for array, index in kernel.accesses if array in kernel.cold)
    rows = {each.array: each for each in accesses if is_row(each, loop[-1])}
    return (Prefetch(loop, tuple(rows.values()), _FEWEST_POINTS), *body) if rows else body
