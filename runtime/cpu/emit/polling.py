"""Safepoints: the loops of a program poll for signals, at no cost to a light iteration.

Work is counted down in `call->ticks`, roughly in additions, and the caller is polled when that
runs out. A kernel with a function of its own is counted by the support library.
"""

from __future__ import annotations

from collections.abc import Sequence

from tostatic.program.bounds import limits
from tostatic.program.ir import Affine
from tostatic.program.ops import HostCall, Latest, ListCopy, ListMove, ListPop, Reshape
from tostatic.runtime.codegen.syntax import braced, counting
from tostatic.runtime.loops import Action, Block, Kernel, Step
from tostatic.runtime.loops.expressions import trip_count

_ITERATION = 256  # The least that an iteration with kernels or loops in it counts for.
_UNKNOWN = 1024  # What an action counts for, if it may move a whole array or list.
_NEGLIGIBLE = 4096  # A loop with no more work than this in all is not counted.
_CHUNK_WORK, _LONGEST_CHUNK = 1 << 22, 1 << 16
_POLL = "call->poll(call)) return TS_RAISED;"


def inline_work(block: Block) -> int:
    """The work of one iteration outside outlined kernels, with each inner loop run once."""
    return 1 + sum(map(_work, block.steps))


def _work(step: Step) -> int:
    if isinstance(step, Kernel):
        points = (trip_count(step.loop_vars) or 1) if step.is_tiny else 1
        return points * (len(step.writes) + sum(expr.cost for expr in step.expressions))
    if isinstance(step.node.op, Reshape | ListCopy | ListMove | ListPop):
        return _UNKNOWN
    return 1 + sum(map(inline_work, step.blocks))


def rereads_of(block: Block) -> list[Action]:
    """The reads of watched inputs that a scalar loop need only make once after each poll."""
    if any(isinstance(node.op, HostCall) for node in block.region.walk()):
        return []  # A host call updates the inputs too.
    return [s for s in block.steps if isinstance(s, Action) and isinstance(s.node.op, Latest)]


def tick(work: int) -> str:
    return f"if (TS_UNLIKELY((call->ticks -= {max(work, _ITERATION)}) < 0) && {_POLL}"


class ScalarLoop:
    """A loop of scalar work alone, which polls between chunks of iterations.

    It counts its work when it ends, so that a loop around it polls in time.
    """

    def __init__(self, block: Block, index: str, count: Affine, end: str) -> None:
        self.index, self.end, self.work = index, end, inline_work(block)
        self.most = limits(count)[1]
        self.chunk = min(1 << (_CHUNK_WORK // self.work).bit_length(), _LONGEST_CHUNK)

    def counted(self, iterations: str) -> list[str]:
        """What to run when the loop ends after so many iterations."""
        if self.most * self.work <= _NEGLIGIBLE:
            return []
        return [f"call->ticks -= {iterations} * {self.work};"]

    def around(self, start: str, body: Sequence[str], after_poll: Sequence[str]) -> list[str]:
        """The loop from the iteration `start` on. `after_poll` opens each chunk."""
        index, end = self.index, self.end
        if self.most <= self.chunk:
            loop = braced(counting(index, start, end), body)
            return [*after_poll, *loop, *self.counted(f"ts_max({end}, 0)")]
        stop = f"int64_t stop = ts_min({end}, {index} + {self.chunk})"
        lines = [*after_poll, *braced(f"for ({stop}; {index} < stop; {index}++)", body)]
        lines += braced(f"if ({index} >= {end})", [*self.counted(index), "break;"])
        return braced(f"for (int64_t {index} = {start};;)", [*lines, f"if ({_POLL}"])
