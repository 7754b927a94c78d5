"""What is added to a program once all the fields that it uses are known: the way back to Python."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from tostatic.program.editing import regions_in
from tostatic.program.ir import Node, Operand
from tostatic.program.ops import HostCall, PythonCall, StoreExternal
from tostatic.program.program import Program
from tostatic.program.recipes import Call, Literal, ObjectRecipe, Slot
from tostatic.program.types import Array, ListOf
from tostatic.transpiler.calltime.guards.predicates import Satisfies
from tostatic.transpiler.calltime.guards.sources import Derived, Source
from tostatic.transpiler.calltime.heap.image import ColumnNames, Image
from tostatic.transpiler.calltime.heap.polyfilled import can_take_over
from tostatic.transpiler.calltime.heap.reals import are_separate, fetch
from tostatic.transpiler.calltime.heap.schemas import EXTENTS, Stamp
from tostatic.transpiler.calltime.options import Restart
from tostatic.transpiler.library.python.stand_ins import loaded_as, real_class
from ..core.decisions import LAST_RESORTS
from ..core.errors import Unsupported
from ..core.recorder import current
from ..values.dispatch import refuse_identity
from ..values.heap import heap
from ..values.mutable import HandedTwice
from . import collector, flags
from .heap import RecordedHeap
from .pools import Plan, Pool, reach
from .survey import is_container


def _recorded() -> RecordedHeap:
    own = heap()
    assert isinstance(own, RecordedHeap)
    return own


def plan() -> Plan | None:
    """That of the heap, if it is on."""
    return _recorded().plan if heap().is_on else None


def mends_failure(may_break: bool) -> bool:
    """Whether an attempt that has failed is worth another, with another plan or another choice."""
    choices = _recorded().choices
    rec = current()  # The last resorts bring another attempt anyway, unless this one was long.
    has_resorts = rec.decisions.open_offers(*LAST_RESORTS) and rec.can_afford_resorts
    return not has_resorts and (choices.is_stale() or choices.has_other_way(may_break))


def is_in_reach_of(calls: Sequence[Node]) -> bool:
    """Whether the Python code of these host calls could get at a container of the heap."""
    own = _recorded()
    return any(own.roots or own.is_kept_outside or _hands_over(node) for node in calls)


def complete(program: Program) -> None:
    rec, own = current(), _recorded()
    if rec.state(HandedTwice) and any(node.effects.runs_python for node in program.walk()):
        own.ask_for(None)
        if not rec.options.final:
            refuse_identity()
    if not own.plan.used:
        return
    own.survey.catch_up()
    others = [(real, at) for real, at in own.outside.values() if is_container(real)]
    if strays := [id(real) for real, _ in others if id(real) in own.survey.pools]:
        own.choices.adopted.update(strays)
        own.adopt(strays[0])
    call, operands = _opening(own)
    if own.choices.is_stale():
        raise Restart
    if own.plan.is_stale:
        raise Unsupported("the types in the containers of this function keep changing")
    if own.roots:
        sources = (*(at for _, at in others), *_other_collections(own))
        rec.guards.require(own.image, Satisfies(Image.is_apart, sources))
        _refuse_mixing(own)
        flags.refuse_endless_loops(program, {c for made in own.columns.values() for c in made})
    _require_separate_arrays(own)
    collector.add_collections(program, own)
    _update_around_calls(program, call, operands)
    if len(operands) > 1 or own.handed:
        store = Node(StoreExternal(StoreExternal.AT_EXIT, call), tuple(operands), rec.at)
        program.body.nodes.insert(0, store)
    rec.guards.volatile |= {own.image, *own.volatile}
    _inform_cost_model(own)


def _other_collections(own: RecordedHeap) -> list[Source]:
    """The deques, sets and dicts that have proxies of their own, and so must not be in the heap."""
    inside = set(map(id, own.survey.polyfilled.reals.values()))
    outside = {id(real): at for real, at in own.outside.values() if loaded_as(type(real))}
    if not inside.isdisjoint(outside):
        raise Unsupported("a deque, a set or a dict is reached both through a long list and alone")
    return [*outside.values(), *current().guards.containers] if own.survey.polyfilled.reals else []


def _inform_cost_model(own: RecordedHeap) -> None:
    rec = current()
    rec.guards.loaded_values = Derived(Image.count_values, (own.image,))
    typical = {pool: own.typical_length(pool) for pool in set(own.lengths.values())}
    for value, pool in own.lengths.items():
        if (length := typical[pool]) is not None:
            rec.examples[value] = length


def _require_separate_arrays(own: RecordedHeap) -> None:
    """A differentiated function copies each array that it finds in a field, apart from the rest."""
    if fields := [(pool.find(), key) for pool, key in own.differentiated_arrays]:
        rec = current()
        inputs = rec.inputs.arrays.values()
        held = [a for pool, key in fields for a in fetch(pool, own.survey.members(pool), key)]
        is_made = any(pool.has_new_rows or pool.written for pool, _ in fields)
        if is_made or not are_separate([*held, *(each.real for each in inputs)]):
            raise Unsupported("a differentiated function reads arrays that objects may share")
        others = (each.source for each in inputs)
        rec.guards.require(own.image, Satisfies(Image.has_separate_arrays, (fields, *others)))


def _refuse_mixing(own: RecordedHeap) -> None:
    types = (column.type for columns in own.columns.values() for column in columns)
    has_arrays = any(isinstance(each, ListOf) and isinstance(each.item, Array) for each in types)
    if has_arrays and current().inputs.on_device:
        raise Unsupported("a function of CuPy arrays takes NumPy arrays from a long list")


def _opening(own: RecordedHeap) -> tuple[Call, list[Operand]]:
    """The call that brings Python's objects up to date, and the columns that it needs."""
    fields: dict[tuple[Pool, Hashable], None] = {}
    external = [pool for pool in reach(own.roots) if pool.written]
    for pool in external:
        keys = (key for key in pool.layouts if key in pool.written or isinstance(key, Stamp))
        fields.update(dict.fromkeys((pool, key) for key in keys))
    stored = (each for pool, key in fields for each in pool.layouts[key].targets if each)
    made = [p for p in reach([*own.handed, *stored], lambda p: p.has_new_rows) if p.has_new_rows]
    for cls in (real_class(pool.cls) for pool in made if pool.is_polyfill):
        if not can_take_over(cls):
            raise Unsupported(f"a `{cls.__name__}` in a run-time list is handed to Python")
    fields.update(dict.fromkeys((pool, key) for pool in made for key in pool.layouts))
    columns = {
        (pool, key, number): column
        for pool, key in fields
        for number, column in enumerate(own.field(pool, key)[1])
    }
    for pool in (pool for pool in (*external, *made) if pool.cls is list):
        columns.update({(pool, key, 0): own.book(pool, key) for key in EXTENTS[:2]})
    slots = map(Slot, range(1, len(columns) + 1))
    call = Call(Image.open, (Slot(0), Literal(ColumnNames(columns)), *slots))
    return call, [current().inputs.object_at(own.image), *columns.values()]


def _update_around_calls(program: Program, opening: Call, operands: list[Operand]) -> None:
    """A host call may look into a container that it is given, and a callback into any.

    Neither may change one, since the program would miss that.
    """

    def ask(method: Callable[[Image], None], at: Node) -> Node:
        return Node(PythonCall(Call(method, (Slot(0),))), (operands[0],), at.at)

    def with_updates(node: Node) -> list[Node]:
        if not isinstance(node.op, HostCall) or node.op.call.function is list.append:
            return [node]
        update = Node(PythonCall(opening), tuple(operands), node.at)
        if node.effects.clobbers and is_in_reach_of([node]):
            return [update, ask(Image.watch, node), node, ask(Image.close, node)]
        return [update, node, ask(Image.close, node)] if _hands_over(node) else [node]

    for region in list(regions_in(program.body)):
        region.nodes = [each for node in region.nodes for each in with_updates(node)]


def _hands_over(node: Node) -> bool:
    return isinstance(node.op, HostCall) and _makes_container(node.op.call)


def _makes_container(recipe: ObjectRecipe) -> bool:
    """The recipe for the rows of a list may be held as a literal."""
    parts = list(recipe.walk())
    inner = (p.value for p in parts if isinstance(p, Literal) and isinstance(p.value, ObjectRecipe))
    is_direct = any(isinstance(part, Call) and part.function is Image.object for part in parts)
    return is_direct or any(map(_makes_container, inner))
