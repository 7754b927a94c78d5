"""An undo log: changes that are made through this module can be taken back, newest first.

The recorder keeps one for its transactions. While no log is active, a change is simply made.
"""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from typing import TypeAlias, TypeVar

K = TypeVar("K")
V = TypeVar("V")
UndoLog: TypeAlias = list[Callable[[], object]]
ACTIVE_LOG: ContextVar[UndoLog | None] = ContextVar("undo_log", default=None)


def log(undo: Callable[[], object]) -> None:
    """Note how to take back a change that has been made by other means."""
    if (active := ACTIVE_LOG.get()) is not None:
        active.append(undo)


def assign(owner: object, **values: object) -> None:
    """Set attributes that exist already."""
    active = ACTIVE_LOG.get()
    for name, value in values.items():
        if active is not None:
            active.append(partial(setattr, owner, name, getattr(owner, name)))
        setattr(owner, name, value)


def assignments(log: UndoLog) -> Iterator[tuple[object, str, object]]:
    """What `assign` has logged: each owner and attribute, with the value that it had before."""
    return (each.args for each in log if isinstance(each, partial) and each.func is setattr)


def put(table: dict[K, V], key: K, value: V) -> V:
    log(partial(table.update, {key: table[key]}) if key in table else partial(table.pop, key))
    table[key] = value
    return value


def append(items: list[V], item: V) -> V:
    log(items.pop)
    items.append(item)
    return item
