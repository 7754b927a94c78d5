"""CuPy while recording. A program is the same on either device, and runs wholly on one."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from tostatic.program.alias import AliasAnalysis
from tostatic.program.ops import Bitcast, StoreExternal
from tostatic.program.program import Program
from tostatic.program.types import is_cupy
from tostatic.transpiler.registry import primitive
from ..core.errors import UnknownLayout, Unsupported
from ..core.recorder import current
from ..foreign import purity
from ..values.array import SymArray


@cache
def _namesakes(cupy: ModuleType) -> dict[int, Any]:
    pairs = ((cupy.fft, np.fft), (cupy.linalg, np.linalg), (cupy, np))  # The last name wins.
    return {
        id(theirs): ours
        for there, here in pairs
        for name, theirs in vars(there).items()
        if (ours := vars(here).get(name)) is not theirs
        and not isinstance(ours, type)
        and purity.is_allowed(ours)
    }


def namesake(value: object) -> Any:
    """The NumPy function that is recorded for one of CuPy's; None for anything else."""
    cupy: Any = sys.modules.get("cupy")
    if cupy is None:
        return None
    return array_module if value is cupy.get_array_module else _namesakes(cupy).get(id(value))


primitive(is_cupy)(lambda value: False)  # Whatever asks is being compiled already.


@primitive()
def array_module(*values: object) -> ModuleType:
    return current().inputs.array_module(*(v.operand for v in values if isinstance(v, SymArray)))


def refuse_exactness() -> None:
    """Only CuPy's own kernels have its bits, so no part of the function may be compiled."""
    if current().inputs.on_device:
        raise UnknownLayout("`exact=True` is for NumPy's arrays", "leave it out for CuPy's")


def refuse_mixing(
    program: Program, analyse: Callable[[], AliasAnalysis], arguments: Iterable[object]
) -> None:
    """A program on the device takes NumPy arrays only as tables, which it reads from copies."""
    inputs = current().inputs
    if inputs.on_device and current().errors.by_line:
        raise Unsupported("floating-point errors are set to raise, which CuPy's arrays do not obey")
    if inputs.on_device and any(isinstance(node.op, Bitcast) for node in program.walk()):
        raise Unsupported("a CuPy array is viewed as a dtype of another size", "use `astype`")
    on_host = [value for value, (_, real) in inputs.arrays.items() if not is_cupy(real)]
    if not (inputs.on_device and on_host):
        return
    hint = "move the arrays with `cupy.asarray` before the call"
    passed = any(isinstance(argument, np.ndarray) for argument in arguments)
    if inputs.names_cupy and (passed or len(on_host) == len(inputs.arrays)):
        raise Unsupported("CuPy is called in a function of NumPy arrays", hint)
    stored = [
        o for node in program.walk() if isinstance(node.op, StoreExternal) for o in node.operands
    ]
    exposed = analyse().written() | analyse().reach(*program.body.results, *stored)
    for value in exposed.intersection(on_host):
        name = f" `{value.name}`" if value.name else ""
        raise Unsupported(
            f"a function of CuPy arrays writes or hands back the NumPy array{name}", hint
        )
