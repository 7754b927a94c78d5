"""Python's own semantics: the hooks of rewritten code, calls, and the primitive builtins."""

from . import (  # noqa: F401 (they fill the registry)
    builtin,
    cached_routines,
    caches,
    iterators,
    maths,
    precomputed,
    queries,
    standard,
    strings,
    subprograms,
)
