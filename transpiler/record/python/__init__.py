"""Python's own semantics: the hooks of rewritten code, calls, and the primitive builtins."""

from . import builtin, caches, iterators, maths, queries, standard, strings, subprograms  # noqa: F401 (they fill the registry)
