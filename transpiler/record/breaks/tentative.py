"""Host calls whose result may be of another type, as the eigenvalues of a real matrix are."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tostatic.program.ir import Op, Operand
from tostatic.program.ops import PureCall
from tostatic.program.recipes import Literal
from tostatic.program.types import BOOL
from tostatic.transpiler.calltime.break_policy import Mode
from tostatic.transpiler.calltime.graph_breaks import TentativeCall
from ..core.recorder import current
from ..foreign import purity
from .policy import mode


def intercept(op: Op, operands: Sequence[Operand]) -> tuple[Operand, ...] | None:
    """Emit a pure call so that Python takes over if it gives other types; or else give None."""
    if type(op) is not PureCall or not op.results or op.writes or mode() is not Mode.EXIT:
        return None
    if isinstance(op.call.function, np.ufunc) or not purity.is_allowed(op.call.function):
        return None
    rec, more = current(), ((*op.results, BOOL), (*op.shapes, ()))
    flags = op.views, op.quiet, op.keeps_layouts
    *results, fits = rec.emit(TentativeCall(op.call, *more, (), *flags, certain=op), *operands)
    rec.speculate(fits, TypeError, f"`{Literal(op.call.function)}` has returned another type")
    return tuple(results)
