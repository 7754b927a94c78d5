"""The names and numbers that rewritten code shares with the two tiers."""

from tostatic.program.quick_tuple import NamedTuple

HOOKS = "__ts__"
PREFIX = "_ts_"
MISSING = f"{PREFIX}missing"  # The cell that holds the marker for a variable with no value.
OLD_VALUE = -1  # The operand number of what the target of `x[k] += f()` held before the call.


class Adapted(NamedTuple):
    """A call such as `zip(a, b)` in a loop's header, by the numbers of its function and parts."""

    function: int
    parts: tuple["int | Adapted", ...]
