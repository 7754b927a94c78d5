"""`copy.deepcopy` of containers in the heap. Its memo is run-time data too: two hidden fields."""

from __future__ import annotations

from typing import Any

from tostatic.program import integers
from tostatic.transpiler.calltime.heap.schemas import Hidden
from ..core.errors import Unsupported
from ..core.recorder import current
from ..values.array import SymArray
from ..values.dispatch import call, integer
from ..values.iterator import mapped
from ..values.lists import SymList
from ..values.mutable import Mutable
from ..values.protocol import DeepCopy, describe, symbolic
from ..values.scalars import scalar
from ..values.union import SymUnion
from .coded import CodedText
from .pools import Pool
from .references import Reference, ReferenceType, TableReference
from .storage import storage


class HeapCopy(DeepCopy):
    """What is one container in the original is one in the copy, which only a run can tell."""

    def __init__(self) -> None:
        super().__init__()
        self._moment = storage().next_moment()
        self._around: list[Pool] = []  # Of the containers that are being copied.
        self._loops = 0

    def __call__(self, value: Any) -> Any:
        if isinstance(value, SymUnion):
            return value.split(self)
        if isinstance(value, Reference):
            return self._copy_once(value)
        is_mutable = isinstance(value, Mutable) or symbolic(value).is_array
        if is_mutable and (self._loops or (self._around and not isinstance(value, SymArray))):
            raise Unsupported(f"{describe(value)} that many containers may share is copied")
        if isinstance(value, SymList) and value.is_dynamic and id(value) not in self.copies:
            self.copies[id(value)] = self._copy_items(value)
        return value if isinstance(value, CodedText) else super().__call__(value)

    def _copy_items(self, items: SymList) -> Any:
        self._loops += 1
        try:
            return call(list, mapped(self, items))
        finally:
            self._loops -= 1

    def _copy_once(self, original: Reference) -> Any:
        rec, heap, pool, at = current(), storage(), original.pool, original.at
        if pool in self._around:
            raise Unsupported("containers that may refer to their own kind are copied in depth")

        def copy_now() -> Any:
            self._around.append(pool)
            try:
                made = self._copy_contents(original)
            finally:
                self._around.pop()
            heap.write(pool, Hidden.COPY, at, scalar(heap.row_in(pool, made), True))
            heap.write(pool, Hidden.COPIED_AT, at, scalar(self._moment, True))
            return made

        def earlier_copy() -> Any:
            return ReferenceType(pool).build(iter([integer(heap.read(pool, Hidden.COPY, at))]))

        copied_at = integer(heap.read(pool, Hidden.COPIED_AT, at))
        return rec.branch_on(integers.equal(rec, copied_at, self._moment), earlier_copy, copy_now)

    def _copy_contents(self, original: Reference) -> Any:
        if isinstance(original, SymList):
            return self._copy_items(original)
        assert isinstance(original, TableReference)
        made = original.copy(self)
        del self.copies[id(original)]
        return made
