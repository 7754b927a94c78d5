"""Decompositions of SciPy's functions. SciPy is optional, so each module is loaded on first use."""

import importlib

from tostatic.runtime.forks import NO_FORK


def load_decompositions(function: object) -> None:
    match str(getattr(function, "__module__", "")).split("."):
        case ["scipy", "special" | "sparse" as package, *_]:
            with NO_FORK:
                importlib.import_module(f".{package}", __package__)
