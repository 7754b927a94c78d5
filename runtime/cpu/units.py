"""Splits the C text of a program into what the compiler is given.

Which flags a function gets follows from the text alone, and so no result depends on the number of
cores or on what the cache holds.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from .. import cache
from .artifact import CText, KernelText
from .baseline import Frame
from .compiler import Pool, Unit

_HIDDEN = '__attribute__((visibility("hidden")))'
_WEAK = f"__attribute__((weak)) {_HIDDEN}"  # Two cached objects may hold the same function.
_KERNEL_NAME = re.compile(r"\bkernel\d+")
_LOOP_BODY = "static ts_status loop_body"
_ENTRY_ONLY = re.compile(r'#include "(draws|routines|lapack)\.h"\n?')

_FEW_KERNELS = 5000  # In characters. So little is compiled with the entry, which may inline it.
_WORTH_A_BASELINE = 8000  # The entry function's characters.

# An optimiser would compute these for constants, with other rounding than the baseline's calls.
_ROUNDED = """exp exp2 expm1 log log2 log10 log1p pow cbrt hypot sin cos tan asin acos atan atan2
    sinh cosh tanh asinh acosh atanh""".split()
_NO_FOLDING = tuple(f"-fno-builtin-{name}{suffix}" for name in _ROUNDED for suffix in ("", "f"))
_ALWAYS_FOLDED = re.compile(r"\bts_c(?:log|tanh?|pow)f?\(")  # These call `__builtin_` functions.


class Parts(NamedTuple):
    """The arguments of a `Build`."""

    units: tuple[Unit, ...]
    pools: tuple[Pool, ...] = ()


class Split:
    """The parts of each library that a program may have. All its libraries share their kernels."""

    def __init__(self, text: CText) -> None:
        self._text = text
        entry = text.entry.rpartition("\n\n")[2]
        is_long = len(entry) >= _WORTH_A_BASELINE and not _ALWAYS_FOLDED.search(text.entry)
        self._frame = Frame.of(entry) if is_long else None
        self.has_baseline = self._frame is not None
        self._symbols = {kernel.name: _symbol(kernel) for kernel in text.kernels}
        *self._helpers, self._entry = text.entry.split("\n\n")

    def optimised(self) -> Parts:
        if self.has_baseline:
            return self._tier(self._entry)
        kernels = self._text.kernels
        selects = any(kernel.definition.count("?") > 1 for kernel in kernels)
        if sum(len(kernel.definition) for kernel in kernels) < _FEW_KERNELS and not selects:
            return Parts((Unit(str(self._text)),))
        return Parts((Unit(self._caller(self._text.entry)),), (self._kernels(),))

    def baseline(self) -> Parts:
        assert self._frame
        return self._tier(self._frame.baseline(), is_baseline=True)

    def continuation(self, point: int) -> Parts:
        assert self._frame
        return self._tier(self._frame.continuation(point))

    def _tier(self, entry: str, is_baseline: bool = False) -> Parts:
        """The bodies of parallel loops cannot be replaced while they run, so all tiers share one
        optimised copy of them."""
        bodies = [each for each in self._helpers if each.startswith(_LOOP_BODY)]
        helpers = [each for each in self._helpers if each not in bodies]
        pools, declared = [self._kernels()], []
        if bodies:
            shared = [_WEAK + body.removeprefix("static") for body in bodies]
            text = self._caller(*helpers, *shared)
            symbol = f"loop_body_{cache.key_for(text)}_"
            pools.append(Pool("", {symbol: text.replace("loop_body", symbol)}, quick=False))
            heads = (body.removeprefix("static").partition(" {\n")[0] for body in bodies)
            declared = [f"{_HIDDEN}{head};".replace("loop_body", symbol) for head in heads]
            entry = entry.replace("loop_body", symbol)
        if not is_baseline:
            unit = Unit(self._caller(*helpers, *declared, entry), flags=_NO_FOLDING)
            return Parts((unit,), tuple(pools))
        helpers = [re.sub(r"^static (?=.*\) \{\n)", "TS_UNOPTIMISED static ", h) for h in helpers]
        text = self._caller('#include "baseline.h"', *helpers, *declared, entry)
        called = "#define TS_INLINE static inline\n#define TS_HELPER static inline\n"
        return Parts((Unit(called + text, quick=True, flags=_NO_FOLDING),), tuple(pools))

    def _caller(self, *functions: str) -> str:
        """A unit with these functions, which call the kernels of other units."""
        head = f"#define TS_KERNEL {_HIDDEN} void\n{self._text.head}"
        text = "\n\n".join(functions)
        called = set(_KERNEL_NAME.findall(text))
        declarations = (each.declaration for each in self._text.kernels if each.name in called)
        return self._renamed("\n".join([head, *declarations, text, ""]))

    def _kernels(self) -> Pool:
        head = f"#define TS_KERNEL {_WEAK} void\n{_ENTRY_ONLY.sub('', self._text.head)}\n"
        functions = {self._symbols[k.name]: self._renamed(str(k)) for k in self._text.kernels}
        return Pool(head, functions, quick=True)

    def _renamed(self, text: str) -> str:
        return _KERNEL_NAME.sub(lambda found: self._symbols[found[0]], text)


def _symbol(kernel: KernelText) -> str:
    """A name that stands for the kernel's code, whatever else its program holds."""
    return f"kernel_{cache.key_for((kernel.context, _KERNEL_NAME.sub('', str(kernel))))}"
