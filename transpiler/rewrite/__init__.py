"""Source-to-source rewriting, by which the recorder can overload Python's syntax; see `hooks`.

The tiers use `functions`, `normal_form`, `fragments` and `regions`. Those take what they give from
the disk cache (`stored`), and import gast and the passes only to make what it lacks.
"""

from .code_objects import is_rewritten
from .errors import NoSource
from .functions import rewrite_code, rewritten_source

__all__ = [
    "NoSource",
    "is_rewritten",
    "rewrite_code",
    "rewritten_source",
]
