"""How library code has one of SciPy's own solvers call the user's function, compiled.

The primitives are in `record/python/subprograms.py`. The bodies here say what they mean.
"""

from collections.abc import Callable
from typing import Any


def compiled(
    function: Callable[..., Any], *examples: Any, stretched: int = 0
) -> Callable[..., Any]:
    """A callback for `with_callbacks`, which is called with numbers or arrays like `examples`.

    Those give each argument's type and shape, but the last axes of the first `stretched` ones have
    any one length. The callback may read all that it closes over, write arrays and print. One that
    changes a variable, an attribute or a list is not compiled.
    """
    return function


def with_callbacks(solver: Callable[..., Any], like: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A host call of `solver`, a function at the top level of one of our modules.

    Its arguments are numbers, arrays, constants, `compiled` callbacks, and containers of those.
    `like` has the structure of its result, which is a number, an array or a tuple of them, and
    gives the types and the ranks. The result is a constant for every differentiation.
    """
    return solver(*args, **kwargs)


def in_numpys_rounding(function: Callable[[Any], Any], x: Any, may_call_python: bool) -> Any:
    """`function(x)`, recorded as under `exact=True` if that is possible.

    It is for solvers that amplify rounding, by finite differences or by comparing values near a
    minimum. Unless it `may_call_python`, a function that would have to is recorded as usual.
    """
    return function(x)


def text_from(function: Callable[..., str], *args: Any) -> str:
    """`function(*args)`, a function as for `with_callbacks`. It runs only if the text is used."""
    return function(*args)


def parameter_count(function: Callable[..., Any]) -> int:
    """How many positional parameters a plain function has."""
    return function.__code__.co_argcount
