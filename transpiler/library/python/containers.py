"""Python's other containers, as classes over lists and arrays that are recorded like a user's.

An instance that is handed to Python is rebuilt from its fields, and `realised` then gives the real
container.
"""

import collections
import itertools
from typing import Any, ClassVar

import numpy as np

from tostatic.transpiler.registry import polyfill
from ..intrinsics import counted
from .prelude import equal_items, refuse


class PolyfillClass:
    """Its methods take a union as it is, so they are not recorded once for each alternative."""

    real: ClassVar[type]
    or_real: ClassVar[tuple[type, ...]] = ()  # Further classes, if the data choose among them.
    may_be_probed: ClassVar[bool] = True  # Whether invented fields make a sound object.

    def realised(self) -> Any:
        raise NotImplementedError

    def given_to(self, function: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """A call of a function of NumPy or SciPy that has this object as its first argument."""
        return NotImplemented

    def __getattr__(self, name: str) -> Any:
        refuse(f"`{self.real.__name__}.{name}` is used")

    def __eq__(self, other: object) -> Any:
        refuse(f"a `{self.real.__name__}` is compared")


STAND_INS: dict[type, tuple[type[PolyfillClass], dict[str, Any]]] = {}


def stands_in(cls: type[PolyfillClass], /, **fields: Any) -> None:
    """Have external objects of the real class read as instances of `cls`.

    Each field is given by the name of the real object's attribute, or by a function of the object.
    """
    STAND_INS[cls.real] = cls, fields


@polyfill(collections.deque)
class Deque(PolyfillClass):
    """A deque in the list `_items`, whose entries before `_head` are unused."""

    real = collections.deque

    def __init__(self, iterable: Any = (), maxlen: Any = None) -> None:
        if maxlen is not None and maxlen < 0:
            raise ValueError("maxlen must be non-negative")
        self._items: list[Any] = []
        self._head, self.maxlen = 0, maxlen
        self.extend(iterable)

    def realised(self) -> Any:
        return collections.deque(self._items[self._head :], self.maxlen)

    def __len__(self) -> int:
        return len(self._items) - self._head

    def __iter__(self) -> Any:
        return itertools.islice(self._items, self._head, None)

    def __reversed__(self) -> Any:
        return itertools.islice(reversed(self._items), len(self))

    def __contains__(self, item: Any) -> bool:
        return item in iter(self)

    def __eq__(self, other: object) -> Any:
        return isinstance(other, collections.deque) and equal_items(list(self), list(other))

    def __array__(self) -> Any:
        return np.array(list(self))

    def _require_item(self) -> None:
        if len(self) < 1:
            raise IndexError("pop from an empty deque")

    def _position(self, index: Any) -> Any:
        if not -len(self) <= index < len(self):
            raise IndexError("deque index out of range")
        return index if index < 0 else index + self._head

    def __getitem__(self, index: Any) -> Any:
        return self._items[self._position(index)]

    def __setitem__(self, index: Any, item: Any) -> None:
        self._items[self._position(index)] = item

    def append(self, item: Any) -> None:
        self._items.append(item)
        if self.maxlen is not None and len(self) > self.maxlen:
            self.popleft()

    def appendleft(self, item: Any) -> None:
        items, count = self._items, len(self)
        items.append(item)  # An iteration that is under way notices this change of length.
        if self._head:
            items.pop()
        else:
            for k in range(count):
                items.append(items[k])
            self._head = count + 1
        self._head -= 1
        items[self._head] = item
        if self.maxlen is not None and count >= self.maxlen:
            items.pop()

    def extend(self, iterable: Any) -> None:
        for item in list(self) if iterable is self else iterable:
            self.append(item)

    def extendleft(self, iterable: Any) -> None:
        for item in list(self) if iterable is self else iterable:
            self.appendleft(item)

    def rotate(self, n: Any = 1, /) -> None:
        steps = n % len(self) if len(self) else 0
        if 2 * steps <= len(self):
            for _ in counted(0, steps):
                self.appendleft(self.pop())
        else:
            for _ in counted(steps, len(self)):
                self.append(self.popleft())

    def count(self, item: Any, /) -> Any:
        return list(self).count(item)

    def index(self, item: Any, /, *ends: Any) -> Any:
        return list(self).index(item, *ends)

    def remove(self, item: Any, /) -> None:
        self._items.pop(self._head + self.index(item))

    def copy(self) -> Any:
        return collections.deque(self, self.maxlen)

    def pop(self) -> Any:
        self._require_item()
        return self._items.pop()

    def popleft(self) -> Any:
        self._require_item()
        items, first = self._items, self[0]
        items.append(items.pop())  # As in `appendleft`.
        self._head += 1
        if self._head > len(self):
            for k in range(len(self)):
                items[k] = items[self._head + k]
            for _ in range(self._head):
                items.pop()
            self._head = 0
        return first

    def clear(self) -> None:
        self._items.clear()
        self._head = 0
