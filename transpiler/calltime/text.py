"""Strings as the buffers of characters that a program holds, and back."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

CODE, WORD = np.dtype(np.uint32), np.dtype(np.uint64)
_ENCODING = f"utf-32-{sys.byteorder[0]}e", "surrogatepass"


def encoded(text: str) -> Any:
    buffer = np.frombuffer(f" {text}".encode(*_ENCODING), CODE).copy()
    buffer[0] = len(buffer)
    return buffer


def decoded(buffer: Any, start: int, length: int) -> str:
    text: str = buffer[start : start + length].tobytes().decode(*_ENCODING)
    return text


def encoded_pieces(pieces: list[str]) -> tuple[Any, Any]:
    return encoded("".join(pieces)), np.array([*map(len, pieces)], np.int64)


def part_of_result(function: Any, position: int, *args: object) -> Any:
    return function(*args)[position]
