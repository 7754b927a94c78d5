"""Sets of constants. Python's order of a set depends on how it was made, so Python makes each."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NoReturn

from tostatic.program import undo
from tostatic.program.recipes import Literal
from tostatic.transpiler.calltime.guards.predicates import Satisfies
from tostatic.transpiler.calltime.guards.sources import Source
from tostatic.transpiler.calltime.numbers import same_constants, same_members
from tostatic.transpiler.calltime.options import Lesson
from tostatic.transpiler.calltime.process import hashes, set_orders
from ..core.decisions import Decision
from ..core.errors import Unsupported
from ..core.facts import Fact
from ..core.journal import now
from ..core.recorder import current

_ORDERED = Fact[bool]()


class ConstantSet(frozenset[Any]):
    """Stands for the set `real`, and has no methods that would change it.

    `set(origin)` makes it anew. `source` is where it is found, if it is external.
    """

    real: set[Any]
    origin: Any
    born: int
    source: Source | None = None
    site: Hashable = None  # Where recorded code has made it.

    def __iter__(self) -> Iterator[Any]:
        return iter(self.real)

    def __repr__(self) -> str:
        return repr(self.real)

    def become_hash_table(self) -> None:
        """Record again with that, if the set is external."""
        if self.source and not current().options.final:
            current().profile.learn_and_restart(Lesson.HASH_TABLE, self.source)

    def refuse_change(self, *other: object) -> NoReturn:
        self.become_hash_table()
        if self.site is not None:
            current().decisions.ask(Decision.HASH_TABLE, self.site)
        raise Unsupported("a set is changed", "use a bool array")

    __ior__ = __iand__ = __isub__ = __ixor__ = refuse_change

    def recipe(self) -> Any:
        """Items that never change, from which `set` makes this one in its own order."""
        rely_on_order(self)
        for items in (copy.copy(self.origin), self.real.copy(), tuple(self.real)):
            if items is not None and [*set(items)] == [*self.real]:
                return items
        raise Unsupported(
            "a set is handed to Python that cannot be made again in its order", "sort it"
        )


def standing_for(value: object, origin: object = None, source: Source | None = None) -> Any:
    """A `ConstantSet` in the place of a `set`. Anything else is returned as it is."""
    if type(value) is not set:
        return value
    made = ConstantSet(value)
    made.real, made.origin, made.born, made.source = value, origin, now(), source
    return made


class _Unordered(list[tuple[Source, tuple[Any, ...]]]):
    """The external sets whose order has no guard yet."""


def guard_items(real: set[Any] | frozenset[Any], source: Source) -> None:
    """Its order is left open until it matters, as that of strings differs in the next process."""
    rec, items = current(), tuple(real)
    rec.guards.require(source, Satisfies(same_members, (items,)))
    undo.append(rec.guards.containers, source)
    undo.append(rec.state(_Unordered), (source, items))


def rely_on_order(value: object) -> None:
    """Of a set, or of those in a tuple. It may have come from any external set so far."""
    for item in value if isinstance(value, tuple) else ():
        rely_on_order(item)
    if isinstance(value, frozenset) and len(value) > 1:
        rec = current()
        for source, items in rec.state(_Unordered):
            if not _ORDERED.recall(source):
                rec.guards.require(source, Satisfies(same_constants, (items,)))
                _ORDERED.note(source, True, everywhere=True)
        ask, members = rec.guards.assumptions.ask, frozenset(tuple(value))
        ask(hashes, tuple(value))
        for code in rec.guards.codes():
            if set_orders(code, members):
                ask(set_orders, code, members)


def literal(items: Any) -> Literal:
    """The cache stores a copy of a set, which has to come back in the same order."""
    if isinstance(items, set | frozenset) and len(items) > 1:
        rely_on_order(frozenset(items))
        current().guards.assumptions.ask(hashes, items)
    return Literal(items)


def real(value: object) -> Any:
    return value.real if isinstance(value, ConstantSet) else value


def _on_real_sets(name: str) -> Callable[[Any, Any], Any]:
    return lambda a, b: standing_for(getattr(set, name)(real(a), real(b)))


for _name in ("or", "and", "sub", "xor", "ror", "rand", "rsub", "rxor"):
    setattr(ConstantSet, f"__{_name}__", _on_real_sets(f"__{_name}__"))
