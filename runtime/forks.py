"""Keeps a forked child from inheriting a lock that is held by a thread that the child lacks."""

import os
from _thread import RLock  # `threading` is slower to import.

NO_FORK = RLock()
"""A fork waits for this lock. Hold it only briefly, and never while the user's code runs.

It is for work that takes other locks, such as an import or (in Python 3.11) a `cached_property`,
and for work that a child must not find half done.
"""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=NO_FORK.acquire, after_in_parent=NO_FORK.release, after_in_child=NO_FORK.release
    )


class ProcessLock:
    """A reentrant lock for long work. Each process has its own, so a forked child finds it free."""

    def __init__(self) -> None:
        self._locks: dict[int, RLock] = {}

    def get(self) -> RLock:
        return self._locks.setdefault(os.getpid(), RLock())
