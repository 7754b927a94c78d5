"""Cuts a long C function into pieces, so that several processes can compile it at once."""

from __future__ import annotations

import re
from collections.abc import Sequence

PIECE = 8000  # The characters of a piece, less those of the pieces within it.
LOOPS = ("for (", "while (")
LOOP_INDEX = re.compile(r"for \(int64_t ([a-z]+\d+) = ")
_JUMP = re.compile(r"goto (\w+)_end;|break;|continue;")
_CONTINUES = re.compile(r"else\b|\w+:")  # Such a line belongs to the statement before it.
_INITIALISED = "[] = {"  # Such an array cannot be shared. It is read in the next lines.


class _Run:
    """The latest statements of a block that could become a piece."""

    def __init__(self, head: str, start: int, can_cut: bool) -> None:
        self.head, self.start = head, start
        self.can_cut = can_cut and (not head.startswith(LOOPS) or bool(LOOP_INDEX.match(head)))
        self.size = self.passed = 0  # The characters in the run, and in the block before it.
        self.jumps_out = False


def pieces(lines: Sequence[str]) -> list[tuple[int, int]]:
    """Ranges of whole statements of one block that no jump leaves, the inner ranges first.

    The lines are stripped, and their braces balance as `Frame` requires.
    """
    found, runs = [], [_Run("", 1, True)]
    for number, line in enumerate(lines[1:-1], 1):
        run = runs[-1]
        is_due = run.jumps_out or run.size >= PIECE
        if is_due and run.can_cut and _begins_statement(lines, number):
            if run.jumps_out:
                run.passed += run.size
            else:
                found.append((run.start, number))
            run.start, run.size, run.jumps_out = number, 0, False
        run.size += len(line)
        if line.endswith("{"):
            runs.append(_Run(line, number + 1, run.can_cut))
        elif line == "}":
            runs.pop()
            runs[-1].size += run.size + run.passed
        elif jump := _JUMP.search(line):
            target = f"for (int64_t {jump[1]} = " if jump[1] else LOOPS
            for each in reversed(runs):
                each.jumps_out = True
                if each.head.startswith(target):
                    break
    return found


def _begins_statement(lines: Sequence[str], number: int) -> bool:
    before = lines[max(number - 3, 0) : number]
    is_joined = _CONTINUES.match(lines[number]) or before[-1].startswith("#")
    return not is_joined and not any(_INITIALISED in line for line in before)
