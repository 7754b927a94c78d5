"""Silences the warnings of one thread, for work that the user has not asked for."""

import contextlib
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any


class _QuietThreads(threading.local):
    """Serves as the message pattern of a warnings filter, and matches only in quiet threads.

    Both forms of `match` are built-in functions. One written in Python would let another thread
    shorten the list of filters while this one is searching it.
    """

    match: Callable[[str], bool] = frozenset[str]().__contains__


_PATTERN = _QuietThreads()
_FILTER = ("ignore", _PATTERN, Warning, None, 0)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Ignore the warnings of this thread alone.

    `warnings.catch_warnings` swaps the filters of all threads, and two threads that overlap in it
    leave the wrong ones behind. It is safe only where Python keeps filters for each context.
    """
    if getattr(sys.flags, "context_aware_warnings", False):
        with warnings.catch_warnings(action="ignore"):
            yield
        return
    filters: Any = warnings.filters
    before, _PATTERN.match = _PATTERN.match, "".__le__  # This holds for every text.
    filters.insert(0, _FILTER)
    try:
        yield
    finally:
        _PATTERN.match = before
        with contextlib.suppress(ValueError):  # Someone has called `warnings.resetwarnings`.
            filters.remove(_FILTER)
