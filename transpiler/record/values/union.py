"""Tagged unions: values with no common type, such as None and an array, that meet at a merge."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

from tostatic.program import integers
from tostatic.program.builder import Scope
from tostatic.program.ir import Affine, Operand, Region, Spec, as_affine
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import ObjectRecipe, Pick
from tostatic.program.types import INT
from tostatic.program.values import FALSE, TRUE
from tostatic.transpiler.calltime.markers import UNBOUND, UNSET
from ..core.errors import Unsupported
from ..core.recorder import Thunk, current
from ..core.transaction import Transaction
from .carried import CarriedType, Joiner
from .dispatch import MIRRORED, identical, indexed, integer, truth
from .items import Indexed, Producer
from .iterator import Generator
from .mutable import Mutable
from .protocol import Reconstructor, present, symbolic
from .proxy import Proxy
from .scalars import as_bool, scalar


class SymUnion(Proxy):
    """At run time it is the alternative with the number `tag`. Each use of it is a branch."""

    is_union, priority = True, 9

    def __init__(self, tag: Affine, alternatives: dict[int, Any]) -> None:
        self.tag, self.alternatives = tag, alternatives

    def _is(self, number: int) -> Operand:
        return integers.equal(current(), self.tag, number)

    def only(self, numbers: Iterable[int]) -> Any:
        """What is left once the other alternatives have been ruled out."""
        kept = {k: self.alternatives[k] for k in numbers}
        return SymUnion(self.tag, kept) if len(kept) > 1 else next(iter(kept.values()), UNSET)

    def split(self, use: Callable[[Any], Any]) -> Any:
        rec = current()
        tests = {k: self._is(k) for k in self.alternatives}
        certain = [k for k, test in tests.items() if rec.decided(test)]
        possible = [k for k, test in tests.items() if rec.decided(test) is None]
        first, *others = certain or possible or tests

        def taken() -> Any:
            alternative = self.alternatives[first]
            return (
                unless_refused(lambda: use(None), "None")
                if alternative is None
                else use(alternative)
            )

        rest = SymUnion(self.tag, {k: self.alternatives[k] for k in others})
        return rec.branch_on(tests[first], taken, lambda: rest.split(use)) if others else taken()

    def without_unbound(self, error: type[Exception], text: str) -> Any:
        rec, kept = current(), []
        for k, alternative in self.alternatives.items():
            test = self._is(k)
            if alternative is UNBOUND:
                rec.check_with_message(rec.negate(test), error, text)
            elif rec.decided(test) is not False:
                kept.append(k)
        return self.only(kept)

    def iterate(self) -> Indexed | Producer:
        held = [symbolic(one) for one in self.alternatives.values() if one is not None]
        if not all(one.is_sequence or one.is_array for one in held):
            return self.each_in_turn()
        length = self.split(lambda one: scalar(indexed(one).length, True))
        lists = [one for one in held if isinstance(one, Mutable)]
        return Indexed(
            integer(length), lambda k: self.split(lambda one: indexed(one).item(k)), False, lists
        )

    def each_in_turn(self) -> Producer:
        """Its items by a loop of its own for each alternative."""
        return Generator(
            lambda body, stop: self.split(lambda one: current().for_each(one, body, stop))
        )

    def truth(self) -> Operand:
        return truth(self.split(lambda one: as_bool(truth(present(one)))))

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        """Strings are compared by their tags, with no branch for each pair of them."""
        theirs = other if isinstance(other, SymUnion) else SymUnion(Affine(0), {0: other})
        texts = (*self.alternatives.values(), *theirs.alternatives.values())
        if name not in MIRRORED or any(type(each) is not str for each in texts):
            return NotImplemented
        rec, compare = current(), getattr(operator, MIRRORED[name] if reflected else name)

        def holds(text: str) -> Operand:
            found = [k for k, each in theirs.alternatives.items() if compare(text, each)]
            is_all = len(found) == len(theirs.alternatives)
            return TRUE if is_all else rec.either(*map(theirs._is, found))

        own = self.alternatives.items()
        return as_bool(rec.either(*(rec.both(self._is(k), holds(text)) for k, text in own)))

    def identical(self, other: object) -> Any:
        rec, held = current(), self.alternatives.items()
        return as_bool(
            rec.either(*(rec.both(self._is(k), truth(identical(one, other))) for k, one in held))
        )

    def carried_type(self, joiner: Joiner) -> CarriedType:
        return reduce(joiner.join, map(joiner.describe, self.alternatives.values()))

    def snapshot(self) -> Any:
        return self.split(lambda one: symbolic(one).snapshot())

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        numbers = range(max(self.alternatives) + 1)
        options = tuple(into.pack(self.alternatives.get(k), True) for k in numbers)
        return Pick(into.index(self.tag), options)


def may_be_unbound(value: object) -> bool:
    return isinstance(value, SymUnion) and any(v is UNBOUND for v in value.alternatives.values())


def unless_refused(use: Thunk, what: str) -> Any:
    """Use a value that is seldom meant. If that is unsupported, speculate that it never comes."""
    transaction = Transaction()
    try:
        return use()
    except Unsupported:
        transaction.rollback()
        current().speculate(FALSE, TypeError, f"{what} is used where a value was expected")


@dataclass(frozen=True)
class UnionType(CarriedType):
    """A tag, and then the operands of all the alternatives. The unused ones are placeholders."""

    alternatives: tuple[CarriedType, ...]

    def specs(self) -> list[Spec]:
        return [Spec(INT), *(spec for each in self.alternatives for spec in each.specs())]

    def build(self, operands: Iterator[Operand]) -> SymUnion:
        tag = as_affine(next(operands))
        return SymUnion(tag, {k: each.build(operands) for k, each in enumerate(self.alternatives)})

    def map(self, change: Callable[[CarriedType], CarriedType]) -> CarriedType:
        return UnionType(tuple(map(change, self.alternatives)))

    def holding(self, carried: CarriedType, joiner: Joiner) -> list[int]:
        """The alternatives that values of that type may go into."""
        given = alternatives_of(carried)
        return [
            k for k, own in enumerate(self.alternatives) if any(joiner.unify(own, t) for t in given)
        ]

    def flatten(self, value: object, joiner: Joiner) -> list[Operand]:
        """Put each alternative of the value into the one of ours that fits, and renumber the tag.

        A conversion runs only if its alternative is the actual one, as the others hold garbage.
        """
        rec = current()
        union = value if isinstance(value, SymUnion) else SymUnion(Affine(0), {0: value})
        parts = [joiner.flatten(each, UNSET) for each in self.alternatives]
        renumbered: dict[int, int] = {}
        for old, alternative in union.alternatives.items():
            given = joiner.describe(alternative)
            new = place_for(given, self.alternatives, joiner)
            assert new is not None
            with rec.inside(Scope(Region())) as region:
                region.results = tuple(joiner.flatten(self.alternatives[new], alternative))
            if region.nodes or new in renumbered.values():
                test = integers.equal(rec, union.tag, old)
                parts[new] = list(rec.branch(test, region, Region(results=tuple(parts[new]))))
            else:
                parts[new] = list(region.results)
            renumbered[old] = new
        tag: Operand = union.tag
        for old, new in renumbered.items():
            if old != new:
                tag = rec.select(integers.equal(rec, union.tag, old), Affine(new), tag)
        return [tag, *(operand for part in parts for operand in part)]


def alternatives_of(carried: CarriedType) -> Sequence[CarriedType]:
    return carried.alternatives if isinstance(carried, UnionType) else [carried]


def place_for(new: CarriedType, alternatives: Sequence[CarriedType], joiner: Joiner) -> int | None:
    """The alternative that holds a type already, or else the first that can be widened to."""
    joined = {k: common for k, own in enumerate(alternatives) if (common := joiner.unify(own, new))}
    return min(joined, key=lambda k: joined[k] != alternatives[k], default=None)
