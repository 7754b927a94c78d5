"""Rewrites Python functions into plain Python that calls hooks; see `hooks` for their meaning."""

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
