"""The C headers that generated code includes, and a way to do without an include path."""

from __future__ import annotations

import re
from pathlib import Path

SHARED_HEADERS = Path(__file__).with_name("csrc")


def expand_includes(text: str, folder: Path) -> str:
    """Replace each `#include "name"` by that file, from `folder` or from the shared headers.

    A header with an include guard is written out only the first time.
    """
    seen: set[str] = set()

    def expand(text: str) -> str:
        return re.sub(r'^#include "(.*)"', lambda found: read(found[1]), text, flags=re.MULTILINE)

    def read(name: str) -> str:
        path = folder / name if (folder / name).exists() else SHARED_HEADERS / name
        included = path.read_text(encoding="utf-8")
        repeated = name in seen and re.search(r"^#ifndef TS_\w+_H$", included, re.MULTILINE)
        seen.add(name)
        return "" if repeated else expand(included)

    return expand(text)
