"""A disk cache of tostatic's own functions in rewritten form, as a first call needs dozens."""

import hashlib
import marshal
import sys
from functools import cache as memoize
from pathlib import Path
from types import CodeType
from typing import Any

from tostatic.runtime import cache
from .code import rewrite_code

_known: dict[tuple[CodeType, str], CodeType] = {}


@memoize
def _rewriter() -> bytes:
    """A digest of what rewritten code depends on besides the function."""
    files = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    return hashlib.sha256(repr((files, sys.version, sys.flags.optimize)).encode()).digest()


def _content(constant: Any) -> bytes:
    """Equal code gives equal bytes in version 2 of `marshal`, which writes no references.

    That version lacks slices, which are constants from Python 3.14.
    """
    if isinstance(constant, CodeType):
        constant = constant.replace(co_consts=tuple(map(_content, constant.co_consts)))
    try:
        return marshal.dumps(constant, 2)
    except ValueError:
        return repr(constant).encode()


def rewrite_own(code: CodeType, module_globals: dict[str, Any]) -> CodeType:
    """`rewrite_code` through the cache. It is not for a user's function, whose source may go."""
    if (code, code.co_filename) not in _known:
        key = hashlib.sha256(_rewriter() + _content(code)).hexdigest()[:40]
        if stored := cache.read(key):
            rewritten = marshal.loads(stored)
        else:
            rewritten = rewrite_code(code, module_globals)
            cache.write(key, marshal.dumps(rewritten))
        _known[code, code.co_filename] = rewritten
    return _known[code, code.co_filename]
