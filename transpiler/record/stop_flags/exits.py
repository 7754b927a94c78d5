"""Tells from rewritten code, which may not be recordable, whether it would leave a loop."""

import dis
import functools
import itertools
from collections.abc import Collection
from types import CodeType

from tostatic.transpiler.probed import nested_codes
from tostatic.transpiler.rewrite.reserved import PREFIX
from ..core.frames import recorded_traceback

_RAISE = dis.opmap["RAISE_VARARGS"]
_EXITS = frozenset({"exit", "_exit", "quit"})
_JUMP_FLAGS = (f"{PREFIX}break", f"{PREFIX}returned")  # As `rewrite/jumps.py` names them.


def _exits(code: CodeType) -> bool:
    return not _EXITS.isdisjoint(code.co_names)


def _raises(code: CodeType) -> bool:
    return _RAISE in code.co_code[::2] or _exits(code)


@functools.lru_cache(maxsize=1024)
def may_raise(code: CodeType) -> bool:
    """Whether a function, or one that is nested in it, has a `raise` or a call such as `exit`."""
    return any(map(_raises, (code, *nested_codes(code))))


def _jumps(code: CodeType) -> bool:
    """Whether a body has a `break` or a `return` outside any `if`, whose arms are nested bodies."""
    return any(
        load.argval is True and str(store.argval).startswith(_JUMP_FLAGS)
        for load, store in itertools.pairwise(dis.get_instructions(code))
    )


def is_in_way_out(failure: BaseException, known: Collection[CodeType]) -> bool:
    """Whether a trial of a loop has failed in code that would leave it, and is not yet `known`.

    The first such code is the arm that the trial's change has chosen.
    """
    codes = [code for code, _ in recorded_traceback(failure, users=True)]
    for depth, code in enumerate(codes):
        if code not in known:
            is_in_callee = not all(c.co_name.startswith((PREFIX, "<")) for c in codes[:depth])
            leaves = _raises(code) or (_jumps(code) and not is_in_callee)
            return leaves or any(map(_exits, codes[depth:]))
    return False
