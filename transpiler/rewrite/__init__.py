"""Source-to-source rewriting, by which the recorder can overload Python's syntax; see `hooks`."""

from .code import is_rewritten, rewrite_code, rewritten_source
from .source import NoSource
from .stored import rewrite_own

__all__ = [
    "NoSource",
    "is_rewritten",
    "rewrite_code",
    "rewrite_own",
    "rewritten_source",
]
