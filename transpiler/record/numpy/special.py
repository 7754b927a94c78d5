"""The rows of `FUNCTIONS` that stand for ufuncs of `scipy.special`."""

from __future__ import annotations

import operator
from typing import Any

from tostatic.program.special import ignores_special_errors
from tostatic.transpiler.calltime.guards.predicates import Equals
from tostatic.transpiler.calltime.guards.sources import Derived, Known
from tostatic.transpiler.library.scipy import installed
from tostatic.transpiler.registry import primitive
from ..core.recorder import current
from ..values.array import numeric
from . import arrays


@primitive(installed.native)
def _native(name: str, x: Any) -> Any:
    return numeric(arrays.elementwise(name, x.dtype, arrays.operand_as(x, x.dtype)))


@primitive(installed.errors_are_ignored)
def _errors_are_ignored() -> bool:
    ignores = ignores_special_errors()
    current().guards.require(
        Derived(operator.call, (Known(ignores_special_errors),)), Equals(ignores)
    )
    return bool(ignores)
