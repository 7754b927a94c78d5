"""The pieces of C syntax that the emitters build their lines from."""

from __future__ import annotations

from collections.abc import Iterable


def braced(head: str, body: Iterable[str], tail: str = "") -> list[str]:
    return [f"{head} {{".lstrip(), *map("    ".__add__, body), "}" + tail]


def declare(c_type: str, name: str, value: str | None = None) -> str:
    space = "" if c_type.endswith("*") else " "
    return f"{c_type}{space}{name};" if value is None else f"{c_type}{space}{name} = {value};"


def counting(name: str, start: str, stop: str) -> str:
    return f"for (int64_t {name} = {start}; {name} < {stop}; {name}++)"
