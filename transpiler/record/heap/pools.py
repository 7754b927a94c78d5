"""Pools, and the plan of a heap: which containers share columns, and what each field may hold.

This is type inference by unification, as in Steensgaard's analysis: pools whose containers meet in
one variable or field are merged. The plan only grows, and is kept from one attempt at a recording
to the next. Code that was recorded for a narrower plan makes its attempt *stale*.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable
from dataclasses import field

from tostatic.program.quick_dataclass import dataclass
from tostatic.transpiler.calltime.heap.schemas import Hidden, PoolSchema, is_hidden
from tostatic.transpiler.library.python.containers import PolyfillClass
from ..core.errors import Unsupported
from .layouts import Form, Layout


@dataclass(eq=False, kw_only=True)
class Pool(PoolSchema):
    layouts: dict[Hashable, Layout] = field(default_factory=dict)
    site: Hashable = None  # Where its first container was made.
    depth: int = 0  # How many differentiations are under way there.
    has_new_rows: bool = False  # The program makes containers in it.
    serial: int = field(default_factory=itertools.count().__next__)


class Plan:
    def __init__(self) -> None:
        self._pools: dict[tuple[type, Hashable, int], Pool] = {}
        self.used: set[Pool] = set()  # By this attempt, as are the next two.
        self.used_fields: set[tuple[Pool, Hashable]] = set()
        self.allocating: set[Pool] = set()
        self.is_stale = False
        self.has_dicts = False  # Some may have to become hash tables.

    def begin_attempt(self) -> None:
        self.used, self.used_fields, self.allocating = set(), set(), set()
        self.is_stale = False

    def pool(self, cls: type, site: Hashable = None, depth: int = 0) -> Pool:
        if (cls, site, depth) not in self._pools:
            self._pools[cls, site, depth] = self.new_pool(cls, site, depth)
        return self._pools[cls, site, depth].find()

    def new_pool(self, cls: type, site: Hashable, depth: int = 0) -> Pool:
        self.has_dicts |= cls is dict
        return Pool(cls, issubclass(cls, PolyfillClass), site=site, depth=depth)

    def has_pool(self, cls: type) -> bool:
        return (cls, None, 0) in self._pools

    def widen(self, pool: Pool, key: Hashable, forms: Iterable[Form]) -> None:
        """Let a field hold these forms. To join them may merge pools, this one included."""
        forms = list(forms)
        while True:
            pool = pool.find()
            before = pool.layouts.setdefault(key, Layout())
            after = before.join(forms)
            if pool.find() is pool and pool.layouts[key] is before:
                break
        if after is not before:
            pool.layouts[key] = after
            lacks_rows = pool in self.allocating and bool(after.specs) and key is not Hidden.ITEMS
            self.is_stale |= lacks_rows or (pool, key) in self.used_fields

    def merge(self, a: Pool, b: Pool, missing: Form) -> None:
        """The rows that one pool makes lack the fields that only the other has: `missing`."""
        a, b = a.find(), b.find()
        if a is b:
            return
        if a.depth != b.depth:
            raise Unsupported("containers from inside and outside a differentiated function meet")
        kept, gone = (b, a) if b in self.used and a not in self.used else (a, b)
        self.is_stale |= gone in self.used or (gone.is_loaded and kept in self.used)
        gone._merged_into = kept
        lacking = [
            key
            for pool, other in ((kept, gone), (gone, kept))
            for key in other.layouts
            if pool.has_new_rows and key not in pool.layouts and not is_hidden(key)
        ]
        kept.has_new_rows |= gone.has_new_rows
        kept.is_loaded |= gone.is_loaded
        kept.written |= gone.written
        kept.has_keys_read |= gone.has_keys_read
        for key, layout in gone.layouts.items():
            self.widen(kept, key, layout.forms)
        for key in lacking:
            self.widen(kept, key, [missing])


def reach(pools: Iterable[Pool], follows: Callable[[Pool], bool] = lambda _: True) -> list[Pool]:
    """These pools, and those that their fields refer to, and so on."""
    found = sorted({pool.find() for pool in pools}, key=lambda pool: pool.serial)
    for pool in found:
        for layout in pool.layouts.values() if follows(pool) else ():
            found += {each: None for each in layout.targets if each and each not in found}
    return found
