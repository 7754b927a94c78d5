"""What all view casts share: a plain array, and an identity that goes by it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from tostatic.program.ir import Operand
from ..core.facts import Fact
from ..core.recorder import current
from ..numpy import indexing, views
from ..values.array import SymArray
from ..values.dispatch import identical
from ..values.lists import SymList
from ..values.proxy import Proxy

_WINDOWS = Fact[tuple[Operand, object]]()  # By a view: the array and the key that have given it.


class ViewCast(Proxy):
    """`plain` is the array that the program holds. No two objects have the same one."""

    priority = 1
    plain: Any

    def with_plain(self, plain: Any) -> Any:
        """The same dtype, class and attributes on other elements."""
        parts = self.parts(0)
        assert parts is not None
        return parts.make([plain, *parts.children[1:]])

    def note_window(self, key: object, item: Any) -> Any:
        """Note that `item`, which is given back, is `self[key]`."""
        view = item.plain if isinstance(item, ViewCast) else item
        if isinstance(view, SymArray) and not indexing.is_gathered(view, self.plain):
            _WINDOWS.note(view.operand, (self.plain.operand, key))
        return item

    def is_window(self, key: object, item: object) -> bool:
        """Whether `self[key] = item` would change nothing, as at the end of `self[key] += 1`."""
        view = item.plain if isinstance(item, ViewCast) else item
        found = _WINDOWS.recall(view.operand) if isinstance(view, SymArray) else None
        is_same = found is not None and found[0] is self.plain.operand and found[1] is key
        return is_same and self.plain.type.writable and not isinstance(key, SymList)

    def is_same_object(self, other: Any) -> Any:
        inputs, pair = current().inputs, (self.plain.operand, other.plain.operand)
        if pair[0] is pair[1] or not all(each in inputs.arrays for each in pair):
            return identical(self.plain, other.plain)
        inputs.identities_matter = True  # An external object that is reached twice has one proxy.
        return False


def nested(values: Iterable[object]) -> Iterator[Any]:
    """The values, and all that their tuples and lists hold."""
    for value in values:
        yield value
        if isinstance(value, tuple | SymList):
            yield from nested(value if isinstance(value, tuple) else value.representatives())


def another_view(array: SymArray) -> SymArray:
    """The same elements as a new object, for one more view cast to stand for."""
    return SymArray(views.arranged(array.operand, range(array.ndim)))
