"""Sentinels that recorded code may hold in the place of a value."""

from typing import Final


class Marker:
    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name


UNBOUND: Final = Marker("unbound")  # There is no such variable, attribute or key.
UNSET: Final = Marker("unset")  # It is never read, so it merges with anything.
UNLOADED: Final = Marker("unloaded")  # External state that the program has not written.
