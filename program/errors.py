"""The exceptions by which a running program gives up."""

from __future__ import annotations


class SpeculationFailed(Exception):
    """An assumption made while recording has failed at run time.

    If the program has had no visible effect yet, the plain function runs instead.
    Otherwise the caller gets `error`.
    """

    def __init__(self, error: Exception) -> None:
        super().__init__(error)
        self.error = error


class LostTrack(RuntimeError):
    """A callback has done what the program cannot follow. No handler of the program gets it."""
