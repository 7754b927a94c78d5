"""NumPy's floating-point errors: their kinds, and what a running program calls to raise them."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .location import Location

Traps: TypeAlias = tuple[str, ...]
"""The kinds of error that are set to raise, in the order of `KINDS`."""

# Each keyword of `np.errstate`, with the words of its message.
KINDS = {
    "divide": "divide by zero",
    "over": "overflow",
    "under": "underflow",
    "invalid": "invalid value",
}
_NUMPYS_TEXT = re.compile(f"({'|'.join(KINDS.values())}) encountered in [\\w ]+")


def raising_only(traps: Traps | None) -> np.errstate:
    """The settings under which these errors raise, and the others pass in silence."""
    modes: dict[str, Any] = dict.fromkeys(traps or (), "raise")
    return np.errstate(all="ignore", **modes)


def confirm(function: Callable[..., Any], writes: bool, /, *args: Any, **kwargs: Any) -> None:
    """Have NumPy repeat a call that looks as if it had met an error, and raise that if it has.

    The call is made on copies. If it fails and `writes`, it is made on the arrays themselves too,
    since NumPy stores a result before it raises.
    """
    try:
        function(*map(_copied, args), **{key: _copied(each) for key, each in kwargs.items()})
        return
    except FloatingPointError:
        if not writes:
            raise
    except Exception:  # The program has checks of its own for these.
        return
    function(*args, **kwargs)


def _copied(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_copied, value))
    return value.copy("K") if isinstance(value, np.ndarray) and value.flags.writeable else value


def add_location(error: BaseException, at: Location) -> None:
    """Name the line in the text of one of NumPy's floating-point errors. Leave any other alone."""
    if type(error) is FloatingPointError and _NUMPYS_TEXT.fullmatch(str(error)):
        error.args = (f"{error}, at {at}",)
