"""Tests, loads and stores of external containers and variables."""

from __future__ import annotations

import math
from collections.abc import Sized
from typing import Any

import numpy as np

from .markers import UNBOUND


def store_item(owner: Any, key: Any, value: Any) -> None:
    if value is UNBOUND:
        owner.pop(key, None)
    else:
        owner[key] = value


def store_field(owner: object, name: str, value: object) -> None:
    if value is not UNBOUND:
        (setattr if isinstance(owner, type) else object.__setattr__)(owner, name, value)


def all_of_types(items: list[object], classes: set[type]) -> bool:
    return {*map(type, items)} <= classes


def python_numbers(items: list[np.generic]) -> list[object]:
    numbers: list[object] = np.array(items).tolist()
    return numbers


_LOADED_ANYWAY, _LOADED_PER_USE = 256, 8  # Entries.


def weighted_sum(weights: tuple[int, ...], *numbers: int) -> int:
    return sum(weight * number for weight, number in zip(weights, (1, *numbers), strict=True))


def is_worth_loading(container: Sized, *counts: float) -> bool:
    return len(container) <= _LOADED_ANYWAY + _LOADED_PER_USE * math.prod(counts)
