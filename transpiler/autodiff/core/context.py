"""All that differentiation needs from outside the program: the interface to the front end."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from tostatic.program.builder import Builder
from tostatic.program.float_errors import Traps
from tostatic.program.ir import Operand, Region, Value
from tostatic.program.location import Location
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.recipes import Call
from tostatic.program.values import known

NumPyCode: TypeAlias = Callable[..., Any]
"""A Python function that is never run on arrays, but only traced into a region."""


class Decomposition(NamedTuple):
    """Describes a call that gives eigenvectors or singular vectors, for `prepare/ties.py`."""

    values: int  # The position of the result that holds the values.
    vectors: Mapping[int, int]  # For each result that holds vectors, the axis that numbers them.
    poison: NumPyCode  # `poison(vectors, matrix, values, axis)`: zeros, with NaN slopes at ties.


class Rule(NamedTuple):
    """The derivative of a host call by one argument.

    `push` takes the tangent `t` of that argument, and `pull` the cotangent `g` of the result; then
    come the result `y` and the arguments of the call. Only inexact results have a part in `g` and
    in what `push` gives. Without a `pull`, reverse mode transposes `push`, which must be linear in
    form. Either way it first takes `g` through `admit(g, y)`, if there is one.

    `common` is the first step of the `pull` of several arguments, such as an adjoint solve. It has
    the same parameters and runs once, and each `pull` gets its result, shaped like `y`, as `g`.
    If `rest` is given, `push` is the transpose of `common` after `rest`, which has the same
    parameters and is linear. Reverse mode then transposes `rest`, in the place of a `pull`.
    """

    push: NumPyCode
    pull: NumPyCode | None = None
    admit: NumPyCode | None = None
    decomposition: Decomposition | None = None
    common: NumPyCode | None = None
    rest: NumPyCode | None = None


ArgumentRules: TypeAlias = tuple[Rule | tuple[Rule, ...], ...]
"""A rule for each leading argument. An argument that is a tuple has one for each leading item."""

Rules: TypeAlias = ArgumentRules | NumPyCode
"""The rules of a function's arguments, or an equivalent to differentiate in its place.

Either declines a call by its signature, or by raising `NotImplementedError`.
"""


class RuleTracer:
    """Finds the rules of host calls, and traces them into regions. This base class has no rules."""

    def rules_for(self, function: Callable[..., Any]) -> Rules:
        return ()

    def sees(self, value: Value) -> bool:
        """Whether a rule may use this value of the program as it is, without a placeholder."""
        return False

    def trace(
        self, region: Region, call: Call, operands: Sequence[Operand], differentiated: bool
    ) -> bool:
        """Fill `region` with the nodes and results of `call`, whose slots stand for `operands`.

        `differentiated` says that the region will itself be differentiated. Returns False if the
        function declines the call.
        """
        return False


class Speculation(NamedTuple):
    """Lets the tape's budget rely on the sizes of one call. By default only constants are known."""

    builder: Builder = Builder()  # It takes the arithmetic on sizes that have an example.
    example: Callable[[Operand], Any] = known  # An operand's value in that call, or None.
    guard: Callable[[Operand], None] | None = None  # None if the program must serve every call.


class Context(NamedTuple):
    """What one differentiation is given beside its region.

    `depth` counts the differentiations that the result will still undergo. While there are any,
    the result keeps its marks (`marks.py`), which no back end can run. `traps_at` gives the
    floating-point errors that the derivative of a line is to raise, if there are any.
    """

    tracer: RuleTracer = RuleTracer()
    speculation: Speculation = Speculation()
    depth: int = 0
    traps_at: Callable[[Location], Traps] | None = None
