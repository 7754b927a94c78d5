"""The headers' functions for draws and library calls, which a baseline takes from the cache.

Each is compiled once for all programs, and is reached through a pointer of its own.
"""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from .artifact import CText
from .compiler import HIDDEN, WEAK, Pool

_SOURCES = Path(__file__).with_name("csrc")
_HEAD = re.compile(r"^(?:static|TS_INLINE|TS_APART) [^=;{]*?\b(ts_\w+)\([^;{]*\) \{$", re.MULTILINE)
HEADERS = {  # Only an entry function needs these. Each has the files that come with it.
    "draws.h": ("random_*.h",),
    "routines.h": ("routines.h", "small_matrices.h", "special_calls.h"),
    "product_tiles.h": ("product*.h",),
    "short_sorts.h": ("short_sorts.h",),
    "lapack.h": ("lapack.h",),
    "compressed.h": ("compressed.h",),
    "dense.h": ("dense.h",),
    "exponential.h": ("exponential.h",),
}


@cache
def _defined_in(header: str) -> frozenset[str]:
    """Those of more than one line."""
    paths = (path for pattern in HEADERS[header] for path in _SOURCES.glob(pattern))
    return frozenset(_HEAD.findall("".join(path.read_text(encoding="utf-8") for path in paths)))


def routines_in(text: CText) -> dict[str, str]:
    """Those that a program names, each with its header."""
    headers = [header for header in HEADERS if f'"{header}"' in text.head]
    named = set(re.findall(r"ts_\w+", text.entry)) if headers else set()
    return {name: each for each in headers for name in sorted(named & _defined_in(each))}


def pointers_to(routines: dict[str, str]) -> tuple[Pool, str]:
    """The pointers, and the lines that make a unit call through them."""
    head = "".join(f'#include "{each}"\n' for each in ["vectors.h", *sorted({*routines.values()})])
    pointers = {name: f"__typeof__({name}) *const shared_{name}" for name in routines}
    functions = {f"shared_{n}": f"{WEAK} {pointer} = {n};" for n, pointer in pointers.items()}
    lines = (f"extern {HIDDEN} {p};\n#define {n} shared_{n}" for n, p in pointers.items())
    return Pool(head, functions, quick=True), "\n".join(lines)
