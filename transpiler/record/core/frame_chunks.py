"""Spares deep recursion a cost of CPython's frame stack.

CPython keeps its frames in chunks of 16 kB. It maps a chunk when a call needs one, and unmaps it
when that call returns. The recorder's calls nest hundreds deep, and cross such an edge all the
time. A larger frame gets a chunk of the next power of two, and the rest of that serves its callees.
"""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_WORDS = 2**17  # The callees get almost as many. Memory that is never touched costs nothing.


def in_one_chunk(run: Callable[[], T]) -> T:
    return run()


in_one_chunk.__code__ = in_one_chunk.__code__.replace(co_stacksize=_WORDS)
