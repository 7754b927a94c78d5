"""What a loaded function needs of its document before it is called."""

from inspect import Signature
from typing import NamedTuple

from tostatic.program.types import Type


class Summary(NamedTuple):
    name: str
    exact: bool
    signature: Signature
    held: list[tuple[int, Type]]  # For each input that the file holds, the number of its array.
