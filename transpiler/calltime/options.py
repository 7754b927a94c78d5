"""What the caller of the recorder gives it: options, and the profile of earlier calls."""

from __future__ import annotations

import enum
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import field
from typing import NoReturn

from tostatic.program.float_errors import Traps
from tostatic.program.quick_dataclass import dataclass


class Restart(BaseException):
    """The profile has learnt something that changes earlier code: record again from the start."""


@dataclass(frozen=True)
class Options:
    speculate: bool = True  # Guard on relations between sizes that hold in this call.
    specialize_short_axes: bool = True  # Until they are seen to vary.
    final: bool = False  # The program leaves the process, and its `GuardSet` stays behind.
    must_compile: bool = False  # A refusal would be an error, and not a fallback to Python.
    exact: bool = False  # Results must have NumPy's bits.
    traps: Traps = ()  # The floating-point errors that the caller has set to raise.


class Lesson(enum.Enum):
    """What a recording finds out too late, about a function, a list or a variable."""

    RESUMED = "Keep the position of this iterator up to date in the loops over it."
    CACHE_IS_USED = "Make every call of this cached function, as its cache is read or cleared."
    LIST_IS_READ = "Load this external list, as it is read after an append."
    LIST_BY_ITEM = "Make each array of this external list an input of its own."
    HASH_TABLE = "Keep this dict as a hash table, as a key comes from the data."
    UNALIGNED = "Take this misaligned array where it lies, as it is written or handed on."
    ANY_TEXT = "Make this external string an input, as it varies and is only passed on."
    MAY_OUTGROW = "Leave this memoised recursion to Python, which could not take over from it."
    ROLLED = "Do not unroll this loop over a short list, as its body is long."
    UNWATCHED = "Never read this external number again while the program runs."
    EXACT = "Give NumPy's bits everywhere, as a function that is called asks for them."
    NUMPYS_LAYOUTS = "Let NumPy make the arrays whose layouts are not certain, as bits follow them."


@dataclass
class Profile:
    """What the recordings of one function have seen so far."""

    lengths: dict[Hashable, set[int]] = field(default_factory=lambda: defaultdict(set))
    lessons: set[tuple[Lesson, Hashable]] = field(default_factory=set)
    heap: object = None  # What the attempts at the present recording have settled about it.

    def has_varied(self, key: Hashable, length: int) -> bool:
        """Note the length of an axis or a list, and tell whether it has had another."""
        self.lengths[key].add(length)
        return len(self.lengths[key]) > 1

    def knows(self, lesson: Lesson, about: Hashable) -> bool:
        return (lesson, about) in self.lessons

    def learn_and_restart(self, lesson: Lesson, *about: Hashable) -> NoReturn:
        self.lessons.update((lesson, each) for each in about)
        raise Restart
