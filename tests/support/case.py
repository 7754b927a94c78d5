"""The `@case` decorator that marks a plain NumPy function as a conformance case."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    """A function and calls to try it on. Whatever NumPy does with them is the expected result.

    calls: each builds fresh arguments for one call; all calls go to one compiled function.
    grad: positions of the arguments whose gradients are checked too.
    graph: False where the function may fall back to plain Python.
    exact: False where it uses an operation that may round differently from NumPy's.
    native: False to save the C compiler's time, where the back end is not what the case is about.
    """

    function: Callable
    calls: tuple[Callable[[], tuple], ...]
    grad: tuple[int, ...] = ()
    graph: bool = True
    exact: bool = True
    native: bool = True

    @property
    def backends(self):
        return ("reference", "native") if self.native else ("reference",)

    def __str__(self):
        return f"{self.function.__module__.rpartition('.')[2]}.{self.function.__name__}"


CASES = []


def case(*calls, **options):
    """Register a function, unchanged, as a `Case`."""

    def register(function):
        CASES.append(Case(function, calls, **options))
        return function

    return register
