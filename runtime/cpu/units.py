"""Splits the C text of a program into what the compiler is given.

Which flags a function gets follows from the text alone, and so no result depends on the number of
cores or on what the cache holds.
"""

from __future__ import annotations

import re

from tostatic.program.quick_tuple import NamedTuple
from .. import cache
from .artifact import CText, KernelText
from .baseline import Frame
from .compiler import HIDDEN, WEAK, Pool, Unit, balanced
from .cores import thread_count
from .header_routines import HEADERS, pointers_to, routines_in

_KERNEL_NAME = re.compile(r"kernel\d+")
_LOOP_BODY = "static ts_status loop_body"
_LOOP_NAME = re.compile(r"\bloop_body\d+")
_HELPER = re.compile(r"^static (?=.*\) \{\n)")
_BASELINE_MACROS = """\
#define TS_INLINE static inline
#define TS_HELPER static inline
#define TS_SCALAR_CALLS_ONLY
"""
_ENTRY_ONLY = re.compile("|".join(f'#include "{header}"' for header in HEADERS))

_FEW_KERNELS = 5000  # In characters. So little is compiled with the entry, which may inline it.
_WORTH_A_BASELINE = 6000  # The entry function's characters,
_SIZE_OF_A_ROUTINE = 2000  # with so many for each routine of the headers that it calls.
_UNIT = 30_000  # So many characters of a baseline are worth a process of their own.

# An optimiser would compute these for constants, with other rounding than the baseline's calls.
_ROUNDED = """exp exp2 expm1 log log2 log10 log1p pow cbrt hypot sin cos tan asin acos atan atan2
    sinh cosh tanh asinh acosh atanh""".split()
_LIBM = [name + suffix for name in _ROUNDED for suffix in ("", "f")]
_NO_FOLDING = tuple(f"-fno-builtin-{name}" for name in _LIBM)
# It may still move such a call out of a loop.
_PURE = "\n".join(f"__attribute__((const)) __typeof__({name}) {name};" for name in _LIBM)
_ALWAYS_FOLDED = re.compile(r"\bts_c(?:log|tanh?|pow)f?\(")  # These call `__builtin_` functions.


class Parts(NamedTuple):
    """The arguments of a `Build`."""

    units: tuple[Unit, ...]
    pools: tuple[Pool, ...] = ()


class Split:
    """The parts of each library that a program may have. All its libraries share their kernels."""

    def __init__(self, text: CText) -> None:
        self._text = text
        *self._helpers, self._entry = text.entry.split("\n\n")
        self._symbols = {kernel.name: _symbol(kernel) for kernel in text.kernels}
        self._routines = routines_in(text)
        size = len(self._entry) + _SIZE_OF_A_ROUTINE * len(self._routines)
        is_long = size >= _WORTH_A_BASELINE and not _ALWAYS_FOLDED.search(text.entry)
        self._frame = Frame.of(self._entry) if is_long else None
        self.has_baseline = self._frame is not None
        if self.has_baseline:
            self._share_loops()

    def optimised(self) -> Parts:
        if self.has_baseline:
            return self._optimised_tier(self._entry)
        kernels = self._text.kernels
        selects = any(kernel.definition.count("?") > 1 for kernel in kernels)
        if sum(len(kernel.definition) for kernel in kernels) < _FEW_KERNELS and not selects:
            return Parts((Unit(str(self._text)),))
        return Parts((Unit(self._caller(self._text.entry)),), (self._kernels(),))

    def continuation(self, point: int) -> Parts:
        assert self._frame
        return self._optimised_tier(self._frame.continuation(point))

    def _optimised_tier(self, entry: str) -> Parts:
        unit = Unit(self._caller(_PURE, self._loop_heads, *self._helpers, entry), flags=_NO_FOLDING)
        return Parts((unit,), (self._kernels(), self._loops, self._shared_routines))

    def baseline(self) -> Parts:
        assert self._frame
        shared, (first, *pieces) = self._frame.baseline()
        helpers = [_HELPER.sub("TS_UNOPTIMISED static ", each) for each in self._helpers]
        routines, pointers = pointers_to(self._routines)
        before = ['#include "baseline.h"', self._loop_heads, pointers, *helpers, shared]
        functions = {first: len(first)} | {piece: len(piece) for piece in pieces}
        groups = balanced(functions, min(thread_count(), 1 + sum(functions.values()) // _UNIT))
        groups.sort(key=lambda group: first not in group)
        texts = [_BASELINE_MACROS + self._caller(*before, *group) for group in groups]
        texts[0] = f"#define TS_FIRST_UNIT\n{texts[0]}"
        units = tuple(Unit(text, quick=True, flags=_NO_FOLDING) for text in texts)
        return Parts(units, (self._kernels(), self._loops, routines))

    def _share_loops(self) -> None:
        """The bodies of parallel loops cannot be replaced while they run, so all tiers call one
        optimised copy of them. It takes its routines from the cache."""
        bodies = [each for each in self._helpers if each.startswith(_LOOP_BODY)]
        self._helpers = [each for each in self._helpers if each not in bodies]
        heads = [body.removeprefix("static").partition(" {\n")[0] for body in bodies]
        self._shared_routines, pointers = pointers_to(self._routines)
        functions = (WEAK + body.removeprefix("static") for body in bodies)
        text = self._caller(pointers, *self._helpers, *functions)
        symbol = f"loop_body_{cache.key_for(text)}_"
        names = [f"#define {name} {symbol}{name}" for name in _LOOP_NAME.findall("".join(heads))]
        self._loop_heads = "\n".join([*names, *(f"{HIDDEN}{head};" for head in heads)])
        self._loops = Pool("", {symbol: "\n".join([*names, text])} if bodies else {}, quick=False)

    def _caller(self, *functions: str) -> str:
        """A unit with these functions, which call the kernels of other units."""
        head = f"#define TS_KERNEL {HIDDEN} void\n#define TS_HAS_NO_KERNELS\n{self._text.head}"
        text = "\n\n".join(functions)
        called = set(_KERNEL_NAME.findall(text))
        declarations = (each.declaration for each in self._text.kernels if each.name in called)
        return self._renamed("\n".join([head, *declarations, text, ""]))

    def _kernels(self) -> Pool:
        head = f"#define TS_KERNEL {WEAK} void\n{_ENTRY_ONLY.sub('', self._text.head)}\n"
        functions = {self._symbols[k.name]: self._renamed(str(k)) for k in self._text.kernels}
        return Pool(head, functions, quick=True)

    def _renamed(self, text: str) -> str:
        return _KERNEL_NAME.sub(lambda found: self._symbols[found[0]], text)


def _symbol(kernel: KernelText) -> str:
    """A name that stands for the kernel's code, whatever else its program holds."""
    return f"kernel_{cache.key_for((kernel.context, _KERNEL_NAME.sub('', str(kernel))))}"
