"""Rewrites Python functions into plain Python that calls hooks; see `hooks` for their meaning."""

from .code import bind_hooks, is_rewritten, rewrite_code, rewritten_source
from .source import NoSource
from .stored import rewrite_own

__all__ = [
    "NoSource",
    "bind_hooks",
    "is_rewritten",
    "rewrite_code",
    "rewrite_own",
    "rewritten_source",
]
