"""Forecasts: what a loop has carried when it was last recorded, as the start of its fixed point.

A loop is met again in each round of the loops around it, and in each attempt at the recording.
Types only widen from one meeting to the next, so it would carry at least the same again. To begin
there saves the rounds that would find it out. Any start is sound, as rounds go on until the types
settle; a wrong one would only carry too much, and the loop drops it if it notices.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Final

from tostatic.program import undo
from tostatic.program.builder import Scope
from tostatic.program.ir import Affine, Value, values_in
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import Scalar
from tostatic.transpiler.calltime.markers import UNBOUND, UNSET, Marker
from ..core.journal import Box, BoxName, CellBox
from ..core.recorder import PROVISIONAL, current
from ..values.carried import CarriedType
from ..values.columns import Columns, Items
from ..values.folding import is_constant
from ..values.join import ConstantType, StructType, TypeJoiner
from ..values.numbers import is_fixed

_PLACE: Final = "place"  # The key of a `_Place` in the memo of a scope.


class _Place(NamedTuple):
    """One recording of a loop's body, and how many loops it has met so far, by their paths."""

    loop: Hashable
    met: dict[int, int]


def enter(scope: Scope, loop: Hashable) -> None:
    """Begin a recording of that loop's body."""
    scope.memo[_PLACE] = _Place(loop, {})


def next_loop() -> Hashable:
    """A name for the loop that begins here. It is the same in every round and in every attempt."""
    rec = current()
    place: _Place = rec.recall(_PLACE) or undo.put(rec.scopes[0].memo, _PLACE, _Place(None, {}))
    path = rec.frames.path()
    return hash((place.loop, path, undo.put(place.met, path, place.met.get(path, 0) + 1)))


@dataclass(frozen=True)
class _Forecast:
    carried: dict[BoxName, CarriedType | None]  # None for a type that is not to be used again.
    plan: object
    attempt: object


class Forecasts:
    """Those of one recording. `plan()` gives the heap's, whose references last only as long."""

    def __init__(self, plan: Callable[[], object] = tuple) -> None:
        self._plan = plan
        self._by_loop: dict[Hashable, _Forecast] = {}

    def note(
        self, loop: Hashable, began: int, boxes: Sequence[Box], types: Sequence[CarriedType]
    ) -> None:
        """Less is known of shapes among guessed values, so those are not noted."""
        rec = current()
        is_exact = not rec.recall(PROVISIONAL)
        carried = {
            name: own if is_exact or _has_only_numbers(own) else None
            for box, own in zip(boxes, types, strict=True)
            if (name := rec.journal.name_of(box, began))
        }
        self._by_loop[_key(loop)] = _Forecast(carried, self._plan(), _attempt())

    def forget(self, loop: Hashable) -> None:
        self._by_loop.pop(_key(loop), None)

    def recall(self, loop: Hashable, joiner: TypeJoiner) -> dict[Box, CarriedType]:
        """The boxes that the loop is expected to carry, with types that hold their values too."""
        rec, forecast, found = current(), self._by_loop.get(_key(loop)), dict[Box, CarriedType]()
        if forecast is None:
            return found
        is_same = forecast.attempt == _attempt(), forecast.plan is self._plan()
        for name, last in forecast.carried.items():
            box = rec.journal.named(name)
            # The first round has to see that a key is added or a container is moved.
            if box is None or (_is_vacant(box) and not isinstance(box, CellBox)):
                continue
            own = joiner.describe(value := box.peek())
            if last and _is_reusable(last, *is_same):
                wider = joiner.join(own, last)
            else:
                wider = own.widened()
            if not (wider == own and isinstance(value, Items | Columns)):
                found[box] = wider
        return found


def _key(loop: Hashable) -> Hashable:
    """To specialise or to unroll may leave a loop less to carry."""
    return loop, frozenset(current().decisions.taken)


def _attempt() -> object:
    """A statement that starts again with a new lesson makes other containers too."""
    return current().entry, len(current().profile.lessons)


def _is_vacant(box: Box) -> bool:
    return box.held is UNBOUND or box.held is UNSET


def _has_only_numbers(carried: CarriedType) -> bool:
    types = (getattr(spec.type, "item", spec.type) for spec in carried.specs())
    return all(isinstance(each, Scalar) for each in types)


def _parts(carried: CarriedType) -> Iterator[CarriedType]:
    children: list[CarriedType] = []

    def collect(child: CarriedType) -> CarriedType:
        children.append(child)
        return child

    yield carried
    carried.map(collect)
    for child in children:
        yield from _parts(child)


def _is_defined(size: Value) -> bool:
    """A value that has been rolled back still names a region that may be open."""
    region = next((s.region for s in current().scopes if s.region is size.region), None)
    if region is None or size.node:
        return region is not None and size.node in region.nodes
    return any(size is param or size in values_in(*param.shape) for param in region.params)


def _is_reusable(carried: CarriedType, is_same_attempt: bool, is_same_plan: bool) -> bool:
    """Whether a type refers to nothing of a round or an attempt that has been discarded."""
    for part in _parts(carried):
        if isinstance(part, ConstantType):
            value = part.value
            is_free = (is_constant(value) and is_fixed(value)) or isinstance(value, Marker)
        elif isinstance(part, StructType):
            is_tuple = isinstance(part.key, type) and issubclass(part.key, tuple)
            is_free = is_tuple or (is_same_attempt and part.container is not None)
        else:
            sizes = (n for spec in part.specs() for n in spec.shape if isinstance(n, Affine))
            is_free = all(map(_is_defined, values_in(*sizes))) and (
                is_same_plan or not part.is_of_heap
            )
        if not is_free:
            return False
    return True
