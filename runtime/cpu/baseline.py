"""The two other forms of an entry function that tiered compilation needs.

The *baseline* is compiled without optimisation. It counts its work, and keeps the variables that
live across a safepoint in one struct, the frame. A *continuation* is an optimised function that
loads those from a frame and jumps to one safepoint: that is on-stack replacement.

Both are made from the emitted text, which has one statement or brace on each line. Text that is
not understood gets no baseline, and is optimised from the start.
"""

from __future__ import annotations

import contextlib
import re

from tostatic.program.quick_tuple import NamedTuple
from .outlining import LOOP_INDEX, LOOPS, pieces

# The polls of loops, as `emit/polling.py` prints them. The group is the number of ticks, if any.
_SAFEPOINT = re.compile(
    r"if \((?:TS_UNLIKELY\(\(call->ticks -= (\d+)\) < 0\) && )?call->poll\(call\)\) return"
)
_NUMBERED = re.compile(r"\b[a-z]+\d+\w*")  # Every variable that `CNames` makes has such a name.
_MAY_DECLARE = re.compile(r"(?!(?:return|goto|else)\b)\w+ [\w*(]")
_DECLARATION = re.compile(r"(\w+ \**)([a-z]+\d+\w*)(\[\w*\])?(?: = ([^;]*))?;")
_NUMBER_OR_POINTER = re.compile(r"(?:bool |int64_t |double |\w+ \*)([a-z]+\d+\w*)(?: =|;)")
_ADDRESSED = re.compile(r"&\(?(\w+)")
_SECOND_DECLARATOR = re.compile(r", \**\w+ = ")
_BRANCHES = ("if (", "else", "{")

_WORTH_PIECES = 40_000  # Characters.
_CHARACTERS_PER_UNIT = 30  # A line counts for one unit of work, and one more for each so many.
_LEAST_COUNTED = 16  # A branch with less work is counted as if it were always taken.
_WORK_OF_A_CALL = 1000  # Each call of the baseline asks Python whether to promote it.

_BASELINE = """\
TS_UNOPTIMISED static ts_status ts_baseline(register ts_call *call, const ts_slot *inputs) {
ts_frame variables;
register ts_frame *frame = &variables;"""


class _Unreadable(Exception):
    pass


class _Variable(NamedTuple):
    line: int
    c_type: str
    name: str
    extent: str  # Such as `[3]`, for an array.
    value: str | None


class _Block:
    def __init__(self, line: int, head: str) -> None:
        self.line, self.is_loop, self.is_branch = line, *map(head.startswith, (LOOPS, _BRANCHES))
        self.unseen: list[int] = []  # The lines that no safepoint has looked at yet.
        self.live: list[_Variable] = []
        self.work = 0


class Frame:
    """The liveness analysis of an entry function, and the texts that follow from it."""

    def __init__(self, function: str, in_pieces: bool) -> None:
        self._lines = [line.strip() for line in function.split("\n")]
        for line in self._lines:
            if line.count("{") - line.count("}") != line.endswith("{") - (line == "}"):
                raise _Unreadable
        self._pieces = pieces(self._lines) if in_pieces else []
        self._last_use = {
            name: k for k, line in enumerate(self._lines) for name in _NUMBERED.findall(line)
        }
        self._members: dict[str, _Variable] = {}
        self._safepoints: list[tuple[int, str | None, list[_Variable]]] = []  # Line, ticks, live.
        self._work: dict[int, int] = {}  # By the line that opens a block.
        self._scan()

    @staticmethod
    def of(function: str) -> Frame | None:
        for in_pieces in (True, False) if len(function) >= _WORTH_PIECES else (False,):
            with contextlib.suppress(_Unreadable):
                return Frame(function, in_pieces)
        return None

    def _scan(self) -> None:
        blocks, cuts = [_Block(0, "")], {cut for piece in self._pieces for cut in piece}
        for number, line in enumerate(self._lines[1:-1], 1):
            if number in cuts:
                self._live(blocks, number)  # What crosses a cut has to be in the frame too.
            if line == "}":
                self._close(blocks.pop(), blocks[-1])
                continue
            blocks[-1].work += 1 + len(line) // _CHARACTERS_PER_UNIT
            if line.endswith("{"):
                blocks.append(_Block(number, line))
            elif found := _SAFEPOINT.match(line):
                self._safepoints.append((number, found[1], self._live(blocks, number)))
            else:
                blocks[-1].unseen.append(number)
        self._work[0] = blocks[0].work + _WORK_OF_A_CALL

    def _close(self, block: _Block, parent: _Block) -> None:
        if not (block.is_loop or block.is_branch):
            raise _Unreadable
        if block.is_loop or block.work >= _LEAST_COUNTED:
            self._work[block.line] = block.work
        else:
            parent.work += block.work

    def _live(self, blocks: list[_Block], safepoint: int) -> list[_Variable]:
        """The variables in scope that are named after a safepoint, or in a loop around it."""
        reached = safepoint  # The first line that can run again while the block's variables last.
        for block in reversed(blocks):
            for variable in filter(None, map(self._declared, block.unseen)):
                if self._last_use[variable.name] >= reached:
                    self._keep(variable, block)
            block.unseen.clear()
            if block.is_loop:
                reached = block.line
                if not (index := LOOP_INDEX.match(self._lines[reached])):
                    raise _Unreadable
                self._keep(_Variable(reached, "int64_t ", index[1], "", None), block)
        return [variable for block in blocks for variable in block.live]

    def _declared(self, number: int) -> _Variable | None:
        line = self._lines[number]
        if line.startswith((*LOOPS, *_BRANCHES)) or not _MAY_DECLARE.match(line):
            return None
        if not (found := _DECLARATION.fullmatch(line)) or _SECOND_DECLARATOR.search(line):
            raise _Unreadable
        return _Variable(number, found[1], found[2], found[3] or "", found[4])

    def _keep(self, variable: _Variable, block: _Block) -> None:
        is_new = variable.name not in self._members
        if self._members.setdefault(variable.name, variable) != variable:
            raise _Unreadable
        if variable.value and variable.value.startswith("{"):  # It cannot be assigned.
            raise _Unreadable
        block.live += [variable] * is_new

    def _struct(self) -> str:
        fields = (f"{v.c_type}{v.name}{v.extent};" for v in self._members.values())
        return f"typedef struct {{ ts_status status; {' '.join(fields)} }} ts_frame;"

    def baseline(self) -> tuple[str, list[str]]:
        """What each unit needs after `csrc/baseline.h`; then `ts_baseline` and its pieces."""
        lines = self._lines.copy()
        lines[0] = _BASELINE
        for number, c_type, _, _, value in self._members.values():
            is_declaration = value is None and not lines[number].startswith(LOOPS)
            lines[number] = ";" if is_declaration else lines[number].replace(c_type, "", 1)
        in_memory = {*_ADDRESSED.findall("".join(lines))}
        for number, line in enumerate(lines):
            if (found := _NUMBER_OR_POINTER.match(line)) and found[1] not in in_memory:
                lines[number] = f"register {line}"  # Without an optimiser, that still counts.
        for number, work in self._work.items():
            lines[number] += f" ts_meter.work += {work};"
        for point, (number, ticks, _) in enumerate(self._safepoints, 1):
            polled = ticks or "1 + call->ticks"  # The end of a chunk always polls.
            has_ended = f"ts_safepoint(call, {point}, {polled}, frame)"
            lines[number] = f"if ({has_ended}) return frame->status;"
        shared = [self._struct()]
        functions: list[str] = []
        for start, stop in self._pieces:
            name = f"piece{len(functions)}"
            shared.append(f"TS_PIECE({name});")
            body = filter(None, lines[start:stop])
            functions.append("\n".join([f"TS_PIECE({name}) {{", *body, "return TS_GOES_ON;", "}"]))
            lines[start:stop] = [f"TS_CALL_PIECE({name});", *[""] * (stop - start - 1)]
        shared += [f"#define {name} frame->{name}" for name in self._members]
        return "\n".join(shared), ["\n".join(filter(None, lines)), *functions]

    def continuation(self, point: int) -> str:
        """A `ts_program` that is given a frame in place of inputs, and goes on from a safepoint."""
        lines, (number, _, live) = self._lines.copy(), self._safepoints[point - 1]
        loads = [
            f"__builtin_memcpy({name}, frame->{name}, sizeof {name});"
            if extent
            else f"{name} = frame->{name};"
            for _, _, name, extent, _ in live
        ]
        lines[0] += " const ts_frame *frame = (const void *)inputs; goto resume;"
        lines[number] += f"\nif (0) {{ resume: {' '.join(loads)}; }}"
        return "\n".join([self._struct(), *lines])
