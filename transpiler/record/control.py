"""Branches and loops on run-time values become regions; what they change is merged or carried."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from types import FunctionType
from typing import Any

from tostatic.program import integers
from tostatic.program.builder import Scope
from tostatic.program.ir import Affine, Operand, Region, Value
from tostatic.program.ops import Map
from tostatic.program.ops.control import FOREVER
from tostatic.program.types import BOOL, Scalar
from tostatic.program.values import FALSE, as_operand, is_undefined
from . import flags, forms, merging, operators
from .context import Unreachable, Unsupported, current, give_up
from .state import UNBOUND, UNSET, Box, CellBox, now
from .symbols import SymArray, SymScalar, SymUnion

Thunk = Callable[[], Any]

_MOST_PASSES = 10
_NOT = Map("logical_not", BOOL)
_UNBOUND = "cannot access a variable where it is not associated with a value"


def invoke(function: Callable[..., Any], *args: Any) -> Any:
    """Run a body of the rewritten function."""
    current().journal.watch(function)
    return run_code(function, *args)


def run_code(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(function, FunctionType) and getattr(function.__globals__, "users", False):
        current().watcher.note_entered(function)
    try:
        return function(*args, **kwargs)
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next:
            raise
        current().reraise(error)  # The arguments do not fit the parameters.
    except NameError as error:
        if "free variable" not in str(error) and not isinstance(error, UnboundLocalError):
            raise
        current().raises(UnboundLocalError, _UNBOUND)


@dataclass
class _Arm:
    scope: Scope
    changes: dict[Box, Any]
    value: Any = UNSET
    raised: bool = False
    readable: set[Box] = field(default_factory=set)  # The watched places that it leaves in step.


def _record(scope: Scope, run: Thunk) -> _Arm:
    rec = current()
    with rec.inside(scope), rec.journal.undone() as changes:
        arm = _Arm(scope, changes)
        try:
            arm.value = run()
            rec.watcher.synchronize()
            arm.readable = {place.box for place in rec.watcher.readable()}
        except Unreachable:
            arm.raised = True
    return arm


def _set_aside(arms: Sequence[_Arm], carried: Sequence[Box] = ()) -> set[Box]:
    """Take watched places out of what the arms change, to be read again afterwards instead.

    To carry them would keep threads from sharing a loop.
    """
    boxes = {
        place.box
        for place in current().watcher.readable()
        if any(changed := [place.box in arm.changes for arm in arms]) and place.box not in carried
        if all(place.box in arm.readable for arm in itertools.compress(arms, changed))
    }
    for arm in arms:
        arm.changes = {box: held for box, held in arm.changes.items() if box not in boxes}
    return boxes


def _implied(test: Operand, truth: bool) -> Iterator[tuple[Operand, bool]]:
    yield test, truth
    node = test.node if isinstance(test, Value) else None
    function = node.op.function if node and isinstance(node.op, Map) else None
    if node and function in ("logical_not", "logical_and" if truth else "logical_or"):
        for operand in node.operands:
            yield from _implied(operand, truth != (function == "logical_not"))


def decide(test: Operand) -> bool | None:
    """The truth of a test, if it is settled; or if it has to be, and a guard can settle it."""
    rec = current()
    truth = rec.decided(test)
    if truth is None and isinstance(test, Value) and test.node and test.node.op == _NOT:
        negated = rec.decided(test.node.operands[0])
        truth = None if negated is None else not negated
    if truth is None and rec.example(test) is not None:
        if rec.hints.pin_tests or not rec.hints.recursive.isdisjoint(rec.inlining[-1:]):
            return bool(rec.specialize(test))
        rec.could_retry = True
    return truth


def foresee(test: Thunk) -> bool | None:
    """What `decide` would make of a test, with nothing emitted or changed."""
    arm = _record(Scope(Region()), lambda: decide(operators.truth(test())))
    return None if arm.raised else arm.value


def branch(condition: Any, then: Thunk, otherwise: Thunk) -> Any:
    """`then() if condition else otherwise()`."""
    return branch_on(operators.truth(condition), then, otherwise)


def branch_on(test: Operand, then: Thunk, otherwise: Thunk) -> Any:
    rec, truth = current(), decide(test)
    if truth is not None:
        return then() if truth else otherwise()
    rec.watcher.synchronize()
    merger = merging.TypeJoiner(now())
    arms = [
        _record(Scope(Region(), memo=dict(_implied(test, taken))), run)
        for taken, run in ((True, then), (False, otherwise))
    ]
    if any(arm.raised for arm in arms):
        return _continue_with_survivor(test, arms)
    watched = _set_aside(arms)
    boxes = [box for box in {**arms[0].changes, **arms[1].changes} if _outlives(box)]
    states = [
        (arm.value, *(box.meaning(arm.changes.get(box, box.held)) for box in boxes)) for arm in arms
    ]
    form = merger.join(*map(merger.describe, states))
    for arm, state in zip(arms, states, strict=True):
        with rec.inside(arm.scope) as region:
            region.results = tuple(merger.flatten(form, state))
    value, *merged = form.build(iter(_merge(test, arms[0].scope.region, arms[1].scope.region)))
    for box, item in zip(boxes, merged, strict=True):
        rec.journal.set(box, item)
    rec.watcher.synchronize(watched)
    return value


def _outlives(box: Box) -> bool:
    """False for a closure's variable whose frame turns out to have begun inside the region."""
    held = box.held
    return not isinstance(held, SymArray | SymScalar) or current().sees(held.operand)


def _merge(test: Operand, then: Region, otherwise: Region) -> Sequence[Operand]:
    rec, pairs = current(), list(zip(then.results, otherwise.results, strict=True))
    if then.nodes or otherwise.nodes or not all(isinstance(a.type, Scalar) for a, _ in pairs):
        return rec.branch(test, then, otherwise)
    return [
        b if is_undefined(a) else a if is_undefined(b) else rec.select(test, a, b) for a, b in pairs
    ]


def _continue_with_survivor(test: Operand, arms: list[_Arm]) -> Any:
    """What follows an arm that always raises needs no region, which leaves it free to fuse."""
    rec = current()
    rec.branch(test, *(arm.scope.region if arm.raised else Region() for arm in arms))
    survivor = next((arm for arm in arms if not arm.raised), None)
    if survivor is None:
        raise Unreachable
    scope = rec.scopes[-1]
    for node in survivor.scope.region.nodes:
        scope.region.nodes.append(node)
        for result in node.results:
            for value in (result, *(length for _, length in result.binds)):
                value.region = scope.region
    scope.memo.update(survivor.scope.memo)
    for box, item in survivor.changes.items():
        rec.journal.set(box, item)
    return survivor.value


def split(choice: SymUnion, use: Callable[[Any], Any]) -> Any:
    """`use(alternative)` for the alternative that `choice` holds at run time."""
    rec = current()
    tests = {k: integers.equal(rec, choice.tag, k) for k in choice.alternatives}
    certain = [k for k, test in tests.items() if rec.decided(test)]
    first, *others = (
        certain or [k for k, test in tests.items() if rec.decided(test) is None] or tests
    )

    def taken() -> Any:
        alternative = choice.alternatives[first]
        if alternative is None:
            return unless_refused(lambda: use(None), "None")
        return use(alternative)

    if not others:
        return taken()
    rest = SymUnion(choice.tag, {k: choice.alternatives[k] for k in others})
    return branch_on(tests[first], taken, lambda: split(rest, use))


def unless_refused(run: Thunk, what: str) -> Any:
    """`run()` on a value that is seldom meant. If that cannot be recorded, assume it is not."""
    try:
        with tentatively():
            return run()
    except Unsupported:
        current().speculate(FALSE, TypeError, f"{what} is used where a value was expected")


def present(value: Any, error: type[Exception] = UnboundLocalError, text: str = _UNBOUND) -> Any:
    """The value of a variable, attribute or key, checked to be there."""
    rec = current()
    if value is UNBOUND:
        rec.raises(error, text)
    if not isinstance(value, SymUnion):
        return value
    kept = {}
    for k, alternative in value.alternatives.items():
        test = integers.equal(rec, value.tag, k)
        if alternative is UNBOUND:
            rec.check_with_message(rec.negate(test), error, text)
        elif rec.decided(test) is not False:
            kept[k] = alternative
    return SymUnion(value.tag, kept) if len(kept) > 1 else next(iter(kept.values()), UNSET)


@contextmanager
def tentatively() -> Iterator[None]:
    """Take back what the block has emitted if it declines or gives up."""
    scope = current().scopes[-1]
    nodes, facts = len(scope.region.nodes), len(scope.memo)
    try:
        yield
    except (NotImplementedError, Unsupported):
        del scope.region.nodes[nodes:]
        while len(scope.memo) > facts:
            scope.memo.popitem()
        scope.memo.pop("masks", None)
        raise


def loop(count: Affine, step: Callable[[Affine], Operand], may_break: bool = False) -> None:
    """Record `step(index)`, which tells whether to go on, until the carried forms settle.

    With `may_break` the source has a way out of the loop, though the recording may have none.
    """
    rec, boxes, strangers = current(), list[Box](), -1
    form = merging.TypeJoiner(0).describe(())
    stop_flags = flags.LoopFlags(may_break, is_endless=count == FOREVER)

    def record_pass(first: Callable[[], None], run: Callable[[Affine], Operand] = step) -> _Arm:
        scope = rec.loop_scope(count, form.specs())
        return _record(scope, partial(_pass, boxes, form, first, run))

    def trial(first: Callable[[], None]) -> Region:
        """Two iterations, as a flag may reach the test through a variable that is not carried."""
        arm = record_pass(first, lambda index: rec.both(step(index), step(index)))
        arm.scope.region.results = (FALSE if arm.raised else arm.value,)
        return arm.scope.region

    for _ in range(_MOST_PASSES):
        merger, read_again = merging.TypeJoiner(now()), set(stop_flags.boxes)
        arm = record_pass(stop_flags.read)
        if stop_flags.has_new_place():
            return loop(count, step, may_break)
        stop_flags.boxes |= _set_aside([arm], boxes)
        stop_flags.note_used()
        changed = [] if arm.raised else [box for box in arm.changes if box not in boxes]
        # A closure's variable that is first met in this pass is carried if it is met again.
        new = [
            box for box in changed if not isinstance(box, CellBox) or box.first_seen < merger.since
        ]
        unsure, strangers = 0 < len(changed) - len(new) != strangers, len(changed) - len(new)
        boxes = boxes + new
        finals = tuple(
            UNSET if arm.raised else box.meaning(arm.changes.get(box, box.held)) for box in boxes
        )
        before = _extended(form, merger.describe(tuple(box.get() for box in new)))
        after = before if arm.raised else merger.describe(finals)
        previous, form = form, before if arm.raised else merger.join(before, after)
        if form != previous or unsure or stop_flags.boxes != read_again:
            continue
        with rec.inside(arm.scope) as body:
            body.results = (FALSE if arm.raised else arm.value, *merger.flatten(form, finals))
        stop_flags.search(body, boxes, trial)
        if stop_flags.has_new_place():
            return loop(count, step, may_break)
        if stop_flags.boxes == read_again:
            break
    else:
        hint = "give each variable its final dtype and rank before the loop"
        give_up("the types of the variables of this loop keep changing", hint)
    initial = merger.flatten(form, tuple(box.get() for box in boxes))
    results = form.build(iter(rec.loop(count, initial, body)))
    assert isinstance(form, forms.StructType) and isinstance(after, forms.StructType)
    for box, item, carried, left in zip(boxes, results, form.children, after.children, strict=True):
        if isinstance(carried, forms.UnionType) and left != forms.NOTHING:
            item = _narrowed(item, carried.holding(left, merger), count)
        rec.journal.set(box, item)
    stop_flags.leave()


def _narrowed(choice: SymUnion, possible: set[int], count: Affine) -> Any:
    """Without what it holds only before the first pass, if the loop can be known to have one."""
    rec = current()
    if len(possible) == len(choice.alternatives):
        return choice
    runs = integers.at_least(rec, count, 1)
    if not rec.decided(runs) and not (
        rec.hints.speculate and rec.example(runs) and rec.specialize(runs)
    ):
        return choice
    kept = {k: choice.alternatives[k] for k in sorted(possible)}
    return SymUnion(choice.tag, kept) if len(kept) > 1 else kept[min(kept)]


def _pass(
    boxes: list[Box],
    form: forms.CarriedType,
    first: Callable[[], None],
    step: Callable[[Affine], Operand],
) -> Operand:
    rec = current()
    index, *carried = rec.scopes[-1].region.params
    rec.note_write(None)  # An earlier pass may have written anything.
    for box, item in zip(boxes, form.build(map(as_operand, carried)), strict=True):
        rec.journal.set(box, item)
    first()
    return step(Affine.of(index))


def _extended(form: forms.CarriedType, more: forms.CarriedType) -> forms.CarriedType:
    assert isinstance(form, forms.StructType) and isinstance(more, forms.StructType)
    return forms.StructType(tuple, form.children + more.children, form.make)
