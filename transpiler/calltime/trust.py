"""The modules whose functions and attributes are taken never to change, and need no guards."""

PACKAGE = __name__.partition(".")[0]
_TRUSTED = {PACKAGE, "numpy", "cupy", "scipy", "cupyx", "math", "cmath"}
_TRUSTED |= set("builtins operator numbers itertools functools dataclasses copy".split())
_TRUSTED |= {"warnings", "typing", "collections"}


def is_trusted(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _TRUSTED
