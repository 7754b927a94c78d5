"""From a program to its C text, and from an artifact to a function that runs it."""

from __future__ import annotations

import ctypes

from tostatic.program.program import Program
from .. import cache
from ..boundary import Executable, Stats
from ..loops import schedule
from .artifact import Artifact, CText
from .compiler import Build
from .emit.program import emit_c
from .executor import OPENED, bind
from .libraries import CompilerError, Handle
from .promotion import Promotion, packed
from .support_build import finish_support, start_support
from .units import Split


def c_source(program: Program) -> str:
    """The C text of a program. It includes headers from the `csrc` folders."""
    return str(emit_c(schedule(program)))


def load(artifact: Artifact, stats: Stats) -> tuple[Executable, Handle | None]:
    """The handle is for `executor.restore`. Raises `CompilerError` if the C cannot be built."""
    start_support()
    library, promotion, handle = build_first(artifact.text)
    finish_support()
    if handle:
        OPENED[handle] = library, promotion
    return bind(artifact.tables, library.ts_program, stats, promotion), handle


def build_first(text: CText) -> tuple[ctypes.PyDLL, Promotion | None, Handle | None]:
    """The baseline, if the program has one and its optimised library is not in the cache."""
    split = Split(text)
    optimised = split.optimised()
    with Build(*optimised.units, pools=optimised.pools) as build:
        if build.is_cached or not split.has_baseline:
            return build.library(), None, build.handle()
    baseline = split.baseline()
    try:
        with Build(*baseline.units, pools=baseline.pools) as build:
            library, handle = build.library(), build.handle()
    except CompilerError:  # It uses more extensions of C than the optimised text does.
        with Build(*optimised.units, pools=optimised.pools) as build:
            return build.library(), None, build.handle()
    source = packed(text, build.toolchain.plain())
    if handle:
        cache.write(handle.key, source)
        key = build.key_of(optimised.units, optimised.pools)
        handle = handle._replace(key=key, baseline=handle.key)
    return library, Promotion(library, source), handle
