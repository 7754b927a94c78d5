"""The base of what recorded code holds in the place of a run-time value."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeAlias

from tostatic.transpiler.calltime.active import ACTIVE
from tostatic.transpiler.registry import primitive
from ..core.errors import Unsupported
from ..core.recorder import current
from .dispatch import (
    BINARY,
    MIRRORED,
    UNARY,
    binary,
    call,
    get_attribute,
    get_item,
    in_place,
    items_of,
    set_item,
    specialized,
    unary,
)
from .protocol import SymbolicValue

Method: TypeAlias = Callable[[Any, Any], Any]


def _comparison(name: str) -> Method:
    return lambda a, b: binary(name, a, b)


def _arithmetic(name: str) -> tuple[Method, Method, Method]:
    """An operator's three methods: plain, reflected and in place."""
    return _comparison(name), lambda a, b: binary(name, b, a), lambda a, b: in_place(name, a, b)


def _unary(name: str) -> Callable[[Any], Any]:
    return lambda value: unary(name, value)


class Proxy(SymbolicValue):
    """The rewriter leaves arithmetic to Python, so a proxy has special methods that dispatch it.

    Python must never look into one.
    """

    __array_ufunc__ = None  # NumPy's scalars leave mixed arithmetic to us.

    __add__, __radd__, __iadd__ = _arithmetic("add")
    __sub__, __rsub__, __isub__ = _arithmetic("sub")
    __mul__, __rmul__, __imul__ = _arithmetic("mul")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic("truediv")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic("floordiv")
    __mod__, __rmod__, __imod__ = _arithmetic("mod")
    __pow__, __rpow__, __ipow__ = _arithmetic("pow")
    __and__, __rand__, __iand__ = _arithmetic("and")
    __or__, __ror__, __ior__ = _arithmetic("or")
    __xor__, __rxor__, __ixor__ = _arithmetic("xor")
    __lshift__, __rlshift__, __ilshift__ = _arithmetic("lshift")
    __rshift__, __rrshift__, __irshift__ = _arithmetic("rshift")
    __matmul__, __rmatmul__, __imatmul__ = _arithmetic("matmul")
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_comparison, MIRRORED)
    __neg__, __pos__, __abs__, __invert__ = map(_unary, UNARY)
    __getitem__, __setitem__ = get_item, set_item

    def __bool__(self) -> bool:
        found = current().specialize(self.truth())
        if found is None:
            problem = "Python needs the truth of a run-time value here"
            raise Unsupported(problem, "test it in an `if` statement")
        return bool(found)

    def __index__(self) -> int:
        return specialized(self, "this integer")

    def __iter__(self) -> Iterator[Any]:
        return iter(items_of(self))

    def keys(self) -> Any:
        """Python calls this for `**mapping`."""
        return call(get_attribute(self, "keys"))

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise Unsupported(f"Python needs the contents of a run-time {self.what} here")

    __array__ = __float__ = __complex__ = __format__ = __str__ = __hash__ = _refuse

    def __repr__(self) -> str:
        return self._refuse() if ACTIVE.get(None) else f"<run-time {self.what}>"


for _name in (*BINARY, *(f"i{name}" for name in BINARY), *MIRRORED, *UNARY, "getitem", "setitem"):
    primitive(getattr(operator, f"__{_name}__"))(getattr(Proxy, f"__{_name}__"))
primitive(abs)(Proxy.__abs__)
primitive(operator.index)(Proxy.__index__)
