"""What a loaded function needs of its document before it is called."""

from collections.abc import Sequence
from inspect import Signature

from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import Type


class Summary(NamedTuple):
    name: str
    exact: bool
    signature: Signature
    held: Sequence[tuple[int, Type]]  # For each such input, the number of its array in the file.
