"""The polyfill class of each format, and which of them an operation gives.

The primitives here run as plain Python while recording: their arguments are constants.
"""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any

from scipy import sparse

from tostatic.transpiler.quiet import quietly
from tostatic.transpiler.registry import primitive
from .host.patterns import real_class

CLASSES: dict[tuple[str, bool], Any] = {}


@primitive()
def class_for(format: str, is_matrix: bool) -> Any:
    return CLASSES.get((format, is_matrix))


@primitive()
def class_after(name: str, *classes: Any) -> Any:
    """What a function of `operator`, or else a method, gives for such matrices."""
    return _class_after(name, *classes)


@functools.cache
def _class_after(name: str, *classes: Any) -> Any:
    function: Callable[..., Any] = getattr(operator, name, None) or _CALLS[name]
    formats = [cls._format.split() for cls in classes]
    with quietly():
        results = [
            function(*(real_class(f, c._is_matrix)([[1.0]]) for f, c in zip(chosen, classes)))
            for chosen in itertools.product(*formats)
        ]
    found = " ".join(sorted({result.format for result in results}, reverse=True))
    return CLASSES.get((found, sparse.isspmatrix(results[0])))


_CALLS: dict[str, Callable[..., Any]] = {
    "transpose": lambda a: a.T,
    "multiply": lambda a, b: a.multiply(b),
}
