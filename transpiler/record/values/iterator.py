"""Iterators that a loop consumes once, and so need no position that changes at run time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from tostatic.program import undo
from ..core.errors import Unsupported
from ..core.journal import now, observe_change
from ..core.recorder import Body, Stop, current
from .items import Producer
from .proxy import Proxy


class OneShot(Proxy):
    """An iterator. It cannot be consumed in a loop that it was made before."""

    what = "iterator"

    def __init__(self) -> None:
        self._scopes, self._born, self._consumed = list(current().scopes), now(), False

    def consume(self) -> None:
        loops = [scope for scope in current().scopes if scope.loop]
        if self._consumed or not all(scope in self._scopes for scope in loops):
            self.refuse_resumption()
        observe_change(self._born)
        undo.assign(self, _consumed=True)

    def refuse_resumption(self) -> NoReturn:
        raise Unsupported(
            "a generator is resumed after a first use", "make it a list, or loop over it once"
        )

    def python_types(self) -> set[type]:
        return {Iterator}

    def length(self) -> NoReturn:
        raise Unsupported("an iterator has no length")


class Generator(OneShot, Producer):
    """Its code is inlined, with the consumer's body in the place of each `yield`."""

    def __init__(self, run: Callable[[Body, Stop], object]) -> None:
        super().__init__()
        self._run = run

    def iterate(self) -> Producer:
        return self

    def produce(self, body: Body, stop: Stop) -> None:
        self.consume()
        self._run(body, stop)


def mapped(function: Callable[[Any], object], iterable: object) -> Generator:
    def run(body: Body, stop: Stop) -> None:
        current().for_each(iterable, lambda item: body(function(item)), stop, eager=True)

    return Generator(run)
