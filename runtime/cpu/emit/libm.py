"""Which functions of libm a program takes from libmvec: those that its vector loops may call.

A program with no such loop keeps libm's, which are quicker for one number. See `vectors.h`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache

from tostatic.runtime.codegen.headers import SHARED_HEADERS

_BY_CONDITION = {
    "GLIBC_22": "exp log sin cos pow",
    "GLIBC_35": """exp2 expm1 log2 log10 log1p tan sinh cosh tanh hypot atan2 asin acos atan asinh
        acosh atanh erf erfc""",
    "AVX512": "cbrt",  # See `ts_cbrt`.
}
# Those that `elementary.h` has for AVX-512.
_OWN = dict.fromkeys(["exp", "log", "pow", "tanh"], "double") | {"expf": "float", "powf": "float"}
_WIDTHS = (("double", ""), ("float", "f"))
_BINARY = ("pow", "hypot", "atan2")
_NAMES = " ".join(["ts_pow", "ts_lane_fmod", *_BY_CONDITION.values()]).split()
_VECTOR_FORMS = frozenset(name + suffix for name in _NAMES for _, suffix in _WIDTHS)


@cache
def _helpers() -> dict[str, list[str]]:
    """The functions that each inline helper of `floats.h` calls, for both widths."""
    text = (SHARED_HEADERS / "floats.h").read_text(encoding="utf-8")
    calls = {"ts_gammaln": ["log"], "ts_digamma": ["log"]}  # Those of `special.h`.
    for definition in re.findall(r"^TS_INLINE .*?(?=^TS_|\Z)", text, re.DOTALL | re.MULTILINE):
        name, *called = re.findall(r"\bTS\((\w+)\)", definition)
        calls |= {name + suffix: [each + suffix for each in called] for suffix in ("", "f")}
    return calls


def _reached(names: Iterable[str]) -> Iterator[str]:
    for name in names:
        yield name
        yield from _reached(_helpers().get(name, ()))


def calls_in(kernel: str) -> frozenset[str]:
    """The functions with a vector form that a kernel may call, directly or through a helper."""
    return _VECTOR_FORMS.intersection(_reached(set(re.findall(r"\b(\w+)\(", kernel))))


def vector_declarations(called: frozenset[str]) -> list[str]:
    """The lines that every part of a program begins with, if its vector loops make these calls."""
    ours = [
        f"TS_OWN({1 + name.startswith(_BINARY)}, {ctype}, {name})"
        for name, ctype in _OWN.items()
        if name in called
    ]
    routes = ['#include "elementary.h"', *ours] if ours else []
    routes += [
        f"TS_VECTORISE({condition}, {1 + (name in _BINARY)}, {ctype}, {name}{suffix})"
        for condition, names in _BY_CONDITION.items()
        for name in names.split()
        for ctype, suffix in _WIDTHS
        if name + suffix in called
    ]
    for ctype, suffix in _WIDTHS:
        own = {
            f"ts_pow{suffix}": f"TS_POWER(TS_WIDTH, {ctype}, @, pow{suffix}, ts_pow{suffix})",
            f"ts_lane_fmod{suffix}": f"TS_FMOD(TS_WIDTH, {ctype}, @, {suffix})",
        }
        for name in sorted(own.keys() & called):
            definition = own[name].replace("@", f"{name}_in_lanes")
            routes += ["#ifdef TS_HAS_VECTOR_CALLS", definition]
            routes += [f"#define {name} {name}_in_lanes", "#endif"]
    return routes
