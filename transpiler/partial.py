"""After a fallback: runs a function as Python, with its loops and callees compiled on their own."""

from __future__ import annotations

from typing import Any


def partly_compiled(owner: Any) -> Any:
    return None
