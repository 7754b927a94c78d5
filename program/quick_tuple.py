"""A `NamedTuple` whose classes are quick to define, as those of `quick_dataclass` are.

The standard one compiles each annotation and a constructor. Here only the constructor is compiled,
on first use. Of the standard methods there is only `_replace`, and no class can be generic.
"""

import collections
import inspect
from typing import TYPE_CHECKING, Any

_MOST_FIELDS = 16
# The standard descriptors know only a position, so all classes can share them.
_STANDARD = collections.namedtuple("_STANDARD", ["_"] * _MOST_FIELDS, rename=True)  # type: ignore[misc]


class _Constructor:
    """Stands for `__new__` until that is looked up."""

    def __init__(self, cls: Any, defaults: dict[str, object]) -> None:
        self._cls, self._defaults = cls, defaults

    def __get__(self, instance: object, owner: type) -> Any:
        names, defaults = self._cls._fields, self._defaults
        parameters = (f"{name}=_defaults[{name!r}]" if name in defaults else name for name in names)
        items = "".join(f"{name}, " for name in names)
        scope = {"_new": tuple.__new__, "_defaults": defaults}
        function = eval(f"lambda _cls, {', '.join(parameters)}: _new(_cls, ({items}))", scope)
        function.__qualname__ = f"{self._cls.__qualname__}.__new__"
        self._cls.__new__ = staticmethod(function)
        return function


class _Record(tuple[Any, ...]):
    __slots__ = ()
    _fields: tuple[str, ...]

    def _replace(self, /, **changes: object) -> Any:
        changed = tuple.__new__(type(self), map(changes.pop, self._fields, self))
        if changes:
            raise TypeError(f"{type(self).__name__} has no fields {[*changes]}")
        return changed

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple.__new__, (type(self), tuple(self))

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in zip(self._fields, self))
        return f"{type(self).__name__}({', '.join(shown)})"


class _Maker(type):
    """Makes plain subclasses of `tuple` in the place of subclasses of `NamedTuple`."""

    def __new__(mcs, name: str, bases: tuple[type, ...], space: dict[str, Any]) -> Any:
        if not bases:
            return super().__new__(mcs, name, bases, space)
        cls: Any = type(name, (_Record,), space | {"__slots__": ()})
        names = cls._fields = tuple(inspect.get_annotations(cls))
        cls.__match_args__ = names  # type: ignore[misc]
        cls.__new__ = _Constructor(cls, {each: space[each] for each in names if each in space})
        for position, each in enumerate(names):
            setattr(cls, each, vars(_STANDARD)[f"_{position}"])
        return cls


if TYPE_CHECKING:
    from typing import NamedTuple as NamedTuple
else:
    NamedTuple = _Maker("NamedTuple", (), {})
