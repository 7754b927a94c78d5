"""CuPy while recording. A program is the same on either device, and runs wholly on one."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from tostatic.program.alias import AliasAnalysis
from tostatic.program.ir import Operand
from tostatic.program.ops import StoreExternal
from tostatic.program.program import Program
from tostatic.program.types import is_cupy
from . import foreign
from .context import current, give_up, primitive
from .symbols import SymArray


@cache
def _namesakes(cupy: ModuleType) -> dict[int, Any]:
    pairs = ((cupy.fft, np.fft), (cupy.linalg, np.linalg), (cupy, np))  # The last name wins.
    return {
        id(theirs): ours
        for there, here in pairs
        for name, theirs in vars(there).items()
        if (ours := vars(here).get(name)) is not theirs
        and not isinstance(ours, type)
        and foreign.is_allowed(ours)
    }


def namesake(value: Any) -> Any:
    """The NumPy function that is recorded for one of CuPy's; None for anything else."""
    cupy: Any = sys.modules.get("cupy")
    if cupy is None:
        return None
    return array_module if value is cupy.get_array_module else _namesakes(cupy).get(id(value))


@primitive()
def array_module(*values: Any) -> Any:
    """The module of these arrays, as the user's code would find them."""
    outside = current().outside
    inputs: dict[Operand, Any] = {value: real for value, (_, real) in outside.arrays.items()}
    arrays = [value.operand for value in values if isinstance(value, SymArray)]
    on_device = (is_cupy(inputs[a]) if a in inputs else outside.on_device for a in arrays)
    return sys.modules["cupy"] if any(on_device) else np


primitive(is_cupy)(lambda value: False)  # Whatever asks is being compiled already.


def refuse_mixing(program: Program, arguments: Iterable[Any]) -> None:
    """A program on the device takes NumPy arrays only as tables, which it reads from copies."""
    outside = current().outside
    on_host = [value for value, (_, real) in outside.arrays.items() if not is_cupy(real)]
    if not (outside.on_device and on_host):
        return
    hint = "move the arrays with `cupy.asarray` before the call"
    passed = any(isinstance(argument, np.ndarray) for argument in arguments)
    if outside.says_cupy and (passed or len(on_host) == len(outside.arrays)):
        give_up("CuPy is called in a function of NumPy arrays", hint)
    memory = AliasAnalysis(program)
    stored = [
        o for node in program.walk() if isinstance(node.op, StoreExternal) for o in node.operands
    ]
    exposed = memory.written() | memory.reach(*program.body.results, *stored)
    for value in exposed.intersection(on_host):
        name = f" `{value.name}`" if value.name else ""
        give_up(f"a function of CuPy arrays writes or hands back the NumPy array{name}", hint)
