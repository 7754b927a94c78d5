"""Functions that `np.errstate` has decorated, which are recorded as a `with` around the call."""

from __future__ import annotations

from types import FunctionType

import numpy as np

from tostatic.program.float_errors import KINDS
from tostatic.transpiler.calltime.guards.predicates import Is
from tostatic.transpiler.calltime.guards.sources import Attribute, Cell, Known, Source
from tostatic.transpiler.library.numpy.callbacks import with_errstate
from ..core.recorder import current
from ..values.dispatch import inline

_WRAPPER = np.errstate()(lambda: None).__code__


def under_errstate(function: FunctionType, source: Source) -> FunctionType | None:
    """None for any other function, and if NumPy's private names are not as expected."""
    if function.__code__ is not _WRAPPER or _WRAPPER.co_freevars != ("func", "self"):
        return None
    assert function.__closure__ is not None
    inner, state = (cell.cell_contents for cell in function.__closure__)
    names = [f"_{kind}" for kind in ("all", *KINDS)]
    if not all(hasattr(state, name) for name in names) or callable(getattr(state, "_call", len)):
        return None
    rec = current()
    rec.guards.require(Attribute(source, "__code__"), Is(Known(_WRAPPER)))
    of_inner, of_state = (
        Attribute(Cell(source, k, name), "cell_contents")
        for k, name in enumerate(_WRAPPER.co_freevars)
    )
    modes = tuple(rec.wrap(getattr(state, name), Attribute(of_state, name)) for name in names)
    made: FunctionType = inline(with_errstate, rec.wrap(inner, of_inner), *modes)
    return made
