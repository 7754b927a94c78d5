"""Keeps tostatic's own bytecode in its cache, where Python has none and is told to write none.

That is usual in a container, and every start would then compile our sources, for up to a second.
"""

import marshal
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import source_hash
from types import CodeType
from typing import Any

from . import cache


class _Loader(SourceFileLoader):
    def source_to_code(self, data: Any, path: Any) -> CodeType:  # type: ignore[override]
        """Python calls this only if `__pycache__` has nothing that is up to date."""
        key = cache.key_for((source_hash(data), path, sys.version, sys.flags.optimize))
        if stored := cache.read(key, cache.BYTECODE):
            code: CodeType = marshal.loads(stored)
        else:
            code = super().source_to_code(data, path)
            cache.write(key, marshal.dumps(code), cache.BYTECODE)
        return code


class Finder:
    """For `sys.meta_path`."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith("tostatic.") else None
        if spec and type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, spec.loader.path)
        return spec
