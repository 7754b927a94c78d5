"""The CUDA text of a group of launches."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from tostatic.program.ir import Value
from ..codegen.headers import expand_includes
from ..codegen.syntax import braced
from .launches import BLOCK, Launch

OPTIONS = ("--fmad=false", "--device-int128", "-w")  # No contraction: NumPy rounds each product.

_HEAD = f'extern "C" __global__ void __launch_bounds__({BLOCK}) @'
_FIRST = ("int64_t threads", "int64_t points", "int64_t *scratch", "int64_t *results")
_START = (
    "int64_t thread = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;",
    "if (thread >= threads) return;",
)


@cache
def _header() -> str:
    """The header is written out, because CuPy's cache of kernels is keyed by the text alone."""
    text = expand_includes('#include "device.h"', Path(__file__).with_name("csrc"))
    return re.sub(r"^#include <.*\n", "", text, flags=re.MULTILINE)  # NVRTC has none of these.


def write_module(
    launches: Iterable[Launch], resident: set[Value]
) -> tuple[str, dict[Launch, list[str]]]:
    """The module's text, and the function for each stage. Equal stages share one function."""
    functions: dict[str, str] = {}
    names: dict[Launch, list[str]] = {}
    for launch in launches:
        parameters, scalars = launch.names.signature(resident)
        head = f"{_HEAD}({', '.join([*_FIRST, *parameters])})"
        texts = ["\n".join(braced(head, [*_START, *scalars, *s.lines])) for s in launch.stages]
        names[launch] = [functions.setdefault(text, f"kernel{len(functions)}") for text in texts]
    definitions = [text.replace("@", name) for text, name in functions.items()]
    return "\n\n".join([_header(), *definitions]) + "\n", names
