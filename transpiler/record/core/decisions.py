"""How to record: a decision for each site.

Every site is first recorded in its most general way. A site that has a more special way offers it
by asking for that decision. After a failure, `transaction.recover` takes up some of the offers.
"""

from __future__ import annotations

import enum
from collections.abc import Hashable
from dataclasses import field
from typing import TypeAlias

from tostatic.program.quick_dataclass import dataclass


class Decision(enum.Enum):
    SPECIALIZE = "Make a test or an index the constant that it is in this call, behind a guard."
    UNROLL = "Unroll a short loop."
    PEEL = "Record the first iteration of a loop before the loop."
    HASH_TABLE = "Keep a dict or a set as a hash table in the program."
    REAL = "Assume that eigenvalues are real, where the data could make them complex."


Offer: TypeAlias = tuple[Decision, Hashable]  # With the site that it is for.
LAST_RESORTS = (Decision.PEEL, Decision.HASH_TABLE, Decision.REAL)  # Each takes a new attempt.


@dataclass
class Decisions:
    taken: set[Offer] = field(default_factory=set)
    offered: list[Offer] = field(default_factory=list)  # In order. No rollback removes one.
    futile: list[set[Offer]] = field(default_factory=list)  # Each statement's, on this failure.

    def ask(self, decision: Decision, site: Hashable) -> bool:
        """Whether the decision has been taken for the site. If not, it is on offer from now on."""
        if (decision, site) not in self.taken:
            self.offered.append((decision, site))
        return (decision, site) in self.taken

    def open_offers(self, *decisions: Decision, since: int = 0) -> set[Offer]:
        return {offer for offer in self.offered[since:] if offer[0] in decisions} - self.taken
