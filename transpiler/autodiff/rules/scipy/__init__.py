"""The derivatives of host calls into SciPy. The module for `scipy.X` has a table of `RULES`."""

from collections.abc import Callable
from typing import Any

from tostatic.transpiler.library.scipy import module_for
from ...core.context import Rules


def rules_for(function: Callable[..., Any]) -> Rules:
    module = module_for(function, __name__)
    return module.RULES.get(function, ()) if module else ()
