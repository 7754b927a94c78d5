"""What the values need of the heap, where containers are run-time data. `record/heap/` has it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NoReturn

from tostatic.program.ir import Affine
from tostatic.transpiler.calltime.guards.sources import Source
from tostatic.transpiler.library.python.stand_ins import StandIn
from ..core.errors import Unsupported
from ..core.journal import now
from ..core.recorder import Thunk, current
from ..core.transaction import Transaction
from .carried import CarriedType
from .protocol import DeepCopy


class Heap:
    """This base is a heap that stays off. Until it is on, containers go into lists by value."""

    implementation: ClassVar[type[Heap]]
    is_on = False

    def __init_subclass__(cls) -> None:
        Heap.implementation = cls

    @property
    def has_dicts(self) -> bool:
        """Whether dicts with constant keys have gone into it, which no rollback takes back."""
        return False

    @property
    def has_external_containers(self) -> bool:
        """Whether it has loaded any. They would not be read again after a call of Python."""
        return False

    def ask_for(self, container: Any) -> None:
        """A copy will not do for this container. If the heap can be turned on, this restarts."""

    def consider(self, real: list[Any]) -> None:
        """An external list is about to be unrolled. If the heap suits it better, this restarts."""

    def consider_meeting(self, values: Sequence[Any]) -> None:
        """These meet in a variable. If it walks along external links, this restarts."""

    def may_take_list_of(self, item: object) -> bool:
        """Whether this is a container in an external list, which could go into the heap."""
        return False

    def take_list_of(self, item: Any) -> NoReturn:
        """Put that list into the heap, and restart."""
        raise NotImplementedError

    def suits(self, items: Sequence[Any]) -> bool:
        """Whether to pick one of these items by its reference, and not by a chain of branches."""
        return False

    def wrap(self, real: object, source: Source, make: Thunk) -> Any:
        """The proxy of an external object: a reference if it is in the heap, else `make()`."""
        return make()

    def deep_copy(self) -> DeepCopy:
        """The memo for one `copy.deepcopy`."""
        return DeepCopy()

    def load(self, stand_in: type[StandIn], real: object, source: Source) -> dict[str, Any]:
        """The lists of an external container's stand-in. This turns the heap on."""
        raise NotImplementedError

    def address_of(self, container: Any) -> Affine:
        """A number that no other container of its class has. This turns the heap on."""
        raise NotImplementedError

    # The rest is asked only of a heap that is on.

    def reference_type(self, container: Any) -> CarriedType:
        """The type that a virtual container has once it is moved."""
        raise NotImplementedError

    def move(self, container: Any) -> None:
        """Move a container into the heap now. One that is external restarts the recording."""
        raise NotImplementedError

    def move_beforehand(self, container: Any) -> None:
        """The same for one that is older than the region which has just been recorded."""
        raise NotImplementedError


Heap.implementation = Heap


def heap() -> Heap:
    """That of the recording under way."""
    return current().state(Heap.implementation)


class Escape(BaseException):
    """Containers that are older than the innermost region must be moved before that begins."""

    def __init__(self, container: Any) -> None:
        self.containers = [container]  # They were all made in one scope.


@contextmanager
def escaping_together(items: Sequence[Any]) -> Iterator[None]:
    """If one of these items escapes, so do the like ones, each of which would cost a new start."""

    def likeness(container: Any) -> object:
        return container.source, [container.born < scope.opened for scope in current().scopes]

    try:
        yield
    except Escape as escape:
        first = escape.containers[0]
        if any(item is first for item in items):
            alike = (item for item in items if type(item) is type(first))
            escape.containers = [item for item in alike if likeness(item) == likeness(first)]
        raise


def moving_first(record: Thunk) -> Any:
    """Record regions. If a container of this scope escapes in them, move it and start again."""
    if not heap().is_on:
        return record()
    while True:
        transaction, began = Transaction(), now()
        try:
            return record()
        except Escape as escape:
            if any(each.born > began for each in escape.containers):
                raise Unsupported("a container escapes where it cannot be moved") from None
            transaction.rollback()
            with escaping_together(escape.containers):
                for container in escape.containers:
                    heap().move(container)  # If it is older than this scope too, that raises again.
