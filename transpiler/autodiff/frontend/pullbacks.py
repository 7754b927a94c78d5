"""What the two halves of `vjp` mean while recording: the forward sweep, and the pullback."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

from tostatic.program.editing import move_nodes
from tostatic.program.float_errors import Traps
from tostatic.program.ir import Operand, Region
from tostatic.program.location import Location
from tostatic.program.quick_dataclass import dataclass
from tostatic.transpiler.persistence.later import Later, Need
from tostatic.transpiler.record import current
from tostatic.transpiler.record.core.errors import Unsupported
from tostatic.transpiler.record.core.transaction import Transaction
from tostatic.transpiler.record.values.array import SymArray
from tostatic.transpiler.record.values.instance import Instance
from ..programs import BACKWARD, trapping
from ..reverse.residuals import Pullback, split
from .recorded_call import RecordedCall
from .tracing import editing, recording_context
from .trees import Tree

Problem = tuple[str, str, Location]  # The arguments of `Unsupported`.


@dataclass(frozen=True)
class Recipe:
    """All that a pullback needs apart from the log."""

    pullback: Pullback  # For the results that have no problem.
    problems: Sequence[Problem | None]  # Of each result: why it has no derivative.
    arguments: Tree
    results: Tree
    several: bool
    traps: dict[Location, Traps]  # Those that the function sets itself, by line.


def value_and_pullback(
    function: Any, argnums: Any, args: Sequence[Any], make_class: Callable[..., type]
) -> Any:
    """Record the first half of `vjp`. An instance of a class of its own will do the second.

    A missing derivative is the pullback's error, and only if it is given a cotangent for that.
    """
    rec, transaction = current(), Transaction()

    def record() -> RecordedCall:
        transaction.rollback()
        return RecordedCall(function, args, {}, argnums)

    call = record()
    count = len(call.region.results)
    problems: list[Problem | None] = [None] * count
    try:
        pullback, log = _forward_sweep(call, [True] * count)
    except Unsupported:
        problems = [_problem(record(), [k == each for k in range(count)]) for each in range(count)]
        pullback, log = _forward_sweep(call := record(), [each is None for each in problems])
    own = {at: traps for at, traps in rec.errors.by_line.items() if traps != rec.errors.traps}
    recipe = Recipe(pullback, problems, call.arguments, call.results, type(argnums) is tuple, own)
    made = Instance(make_class(Later(recipe, Need.RARELY), rec.guards.codes()))
    made.set("log", tuple(map(SymArray, log)))
    return call.result, made


def _forward_sweep(call: RecordedCall, wanted: Sequence[bool]) -> tuple[Pullback, list[Operand]]:
    """Emit the call, with the log for the derivatives of the `wanted` results."""
    region = call.region
    region.results = tuple(compress(region.results, wanted))
    with editing() as d:
        if not region.results:  # Even so it might be refused, for what it does on the way.
            move_nodes(d.builder.region, region)
            region = Region()
        return split(d, region, call.inputs, recording_context())


def _problem(call: RecordedCall, wanted: Sequence[bool]) -> Problem | None:
    try:
        _forward_sweep(call, wanted)
    except Unsupported as unsupported:
        return unsupported.error.problem, unsupported.error.hint, unsupported.error.at
    return None


def pulled_back(made: Instance, cotangent: object) -> Any:
    """Record a pullback: the reverse sweep alone, which reads the log."""
    recipe: Recipe = vars(made.cls)["recipe"].get()
    given, log = [], [array.operand for array in made.get("log")]
    terms = recipe.results.match(cotangent, "the cotangent")
    for term, problem in zip(terms, recipe.problems, strict=True):
        if problem and term is not None:
            raise Unsupported(*problem)
        given += [] if problem else [term]
    current().errors.by_line.update(recipe.traps)
    with editing() as d, trapping(d, Region(), recording_context(), BACKWARD) as found:
        found += recipe.pullback.emit(d, log, given)
    gradients = recipe.arguments.build(iter(found))
    return gradients if recipe.several else gradients[0]
