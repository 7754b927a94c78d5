"""Facts that the recorder has noted. Each holds in one scope, and in the scopes inside it."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, TypeVar, cast

from tostatic.program import undo
from .recorder import current

T = TypeVar("T")


class Fact(Generic[T]):
    """One sort of fact, as a typed table from its subjects to what is known of them."""

    def note(self, subject: Hashable, known: T, everywhere: bool = False) -> None:
        undo.put(current().scopes[0 if everywhere else -1].memo, (self, subject), known)

    def recall(self, subject: Hashable) -> T | None:
        return cast("T | None", current().recall((self, subject)))

    def recall_everywhere(self, subject: Hashable) -> T | None:
        """Only what has been noted `everywhere`."""
        return cast("T | None", current().scopes[0].memo.get((self, subject)))

    def recall_here(self, subject: Hashable) -> T | None:
        """Only from the innermost scope."""
        return cast("T | None", current().scopes[-1].memo.get((self, subject)))
