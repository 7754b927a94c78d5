"""What the constants of a code object hold: nested code, and the original of code with probes.

Code with probes in it, as `tostatic run` makes, stands for the code that Python has compiled.
"""

from collections.abc import Iterator
from types import CodeType


class Original:
    """The last constant of code that has probes."""

    def __init__(self, code: CodeType) -> None:
        self.code = code


def without_probes(code: CodeType) -> CodeType:
    last = code.co_consts[-1] if code.co_consts else None
    return last.code if type(last) is Original else code


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    for value in code.co_consts:
        if type(value) is CodeType:
            yield value
            yield from nested_codes(value)
