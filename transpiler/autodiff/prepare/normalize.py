"""Normalisation: rewrites a region into the form that both modes expect, keeping its values."""

from collections.abc import Callable, Sequence

from tostatic.program import ops
from tostatic.program.editing import (
    Editor,
    ValueMap,
    as_program,
    keep_phis,
    move_nodes,
    previous,
    regions_in,
    replace_uses,
)
from tostatic.program.ir import Affine, Node, NoDerivative, Operand, Region, Spec, Value
from tostatic.program.ops.control import phis
from tostatic.program.types import Array, ListOf
from tostatic.program.values import TRUE, array_type, dtype_of, is_array, is_undefined
from tostatic.transpiler.passes.predication import predicate_masks
from ..analysis.activity import Activity
from ..analysis.timeline import MemoryTimeline
from ..core.algebra import Arithmetic, is_inexact
from ..core.context import Context
from ..core.host_calls import HostDerivative
from ..core.marks import Detach, Varies, dense
from .roots import Kinks, Powers
from .ties import poison_tied_vectors


def prepare(
    builder: Editor, region: Region, inputs: Sequence[Operand], context: Context
) -> Activity:
    """Run the rewrites in order, and give the activity analysis of the outcome.

    Afterwards no array is undefined, each active op is one that its rules cover, and the singular
    points of `roots.py` and `ties.py` are marked.
    """
    d = Arithmetic(builder)
    for inner in list(regions_in(region)):
        for node in list(inner.nodes):
            _define_arrays(d, inner, node)
    if any(isinstance(r.type, ListOf) for n in region.walk() if n.regions for r in n.results):
        _bypass_lists(MemoryTimeline(region))
    predicate_masks(as_program(region))
    active, outer = Activity(MemoryTimeline(region), inputs, region.results), context.depth
    _refuse_unsupported(builder, active)
    for node in region.walk():
        if isinstance(node.op, Varies) and active(*node.operands):
            node.op = Varies(True)
    rewrites: list[Callable[[Activity], bool]] = [
        lambda active: outer > 0 and _expose_equivalents(d, active, context),
        lambda active: _expand_into_loops(d, active),
        lambda active: Powers(d, active, outer > 0).rewrite(),
        lambda active: outer > 0 and Kinks(d, active).rewrite(outer + 1),
        lambda active: poison_tied_vectors(d, active, context),
    ]
    for rewrite in rewrites:  # Each says whether it has changed the region.
        if rewrite(active):
            active = Activity(MemoryTimeline(region), inputs, region.results)
    return active


def _refuse_unsupported(builder: Editor, active: Activity) -> None:
    region = active.timeline.region
    for node in region.walk():
        if problem := _obstacle(node, active):
            builder.at = node.at
            raise NoDerivative(problem)


def _obstacle(node: Node, active: Activity) -> str | None:
    timeline = active.timeline
    if isinstance(node.op, ops.Reinterpret | ops.Bitcast):
        base, (view,) = node.operands[0], node.results
        before, after = dtype_of(base), dtype_of(view)
        parts = {dtype.type(0).real.dtype for dtype in (before, after)}  # Of complex numbers.
        if len(parts) > 1 and (active(base) or _hides_floats(view, timeline)):
            return f"a view of {before} as {after}"
    if isinstance(node.op, Detach) and timeline.is_written(node.results[0], timeline.region):
        return "a `custom_jvp` or `custom_vjp` function that writes its argument"
    arrays = filter(is_array, (*node.operands, *node.results))
    if any(not array_type(array).is_aligned and active(array) for array in arrays):
        return "an array that is not aligned"
    return None


def _hides_floats(view: Value, timeline: MemoryTimeline) -> bool:
    """Whether floats are stored in the memory of integers, which is never taken to be active."""
    if all(map(is_inexact, timeline.memory.roots(view))):
        return False
    writers = timeline.writers(view, timeline.start[timeline.region], timeline.end[timeline.region])
    return any(is_inexact(window) for node in writers for window in node.effects.writes)


def _expose_equivalents(d: Arithmetic, active: Activity, context: Context) -> bool:
    """Let later rewrites see inside host calls, such as the square root in `math.dist`."""
    timeline, exposed = active.timeline, False
    for node, home in timeline.home.items():
        if not (isinstance(node.op, ops.HostCall) and active.involves(node)):
            continue
        call, d.builder.at = HostDerivative(d.builder, node, active, context), node.at
        written = (timeline.is_written(y, timeline.region) for y in node.results if is_array(y))
        if callable(call.rules) and not any(written):
            with d.builder.appending(added := Region()):
                mapped = ValueMap(call.surrogates())
            replace_uses(timeline.region, mapped)
            move_nodes(home, added, home.nodes.index(node) + 1)
            exposed = True
    return exposed


def _expand_into_loops(d: Arithmetic, active: Activity) -> bool:
    loops = {node for node in active.timeline.home if _needs_loops(node) and active.involves(node)}

    def visit(node: Node) -> None:
        if node not in loops or _spell_out(d, node):
            d.builder.region.nodes.append(node)

    for home in {active.timeline.home[node] for node in loops}:
        d.builder.rebuild(home, visit)
    return bool(loops)


def _define_arrays(d: Arithmetic, region: Region, node: Node) -> None:
    """Put an uninitialised array where a variable is unbound, so that any array can be copied."""

    def defined(operands: Sequence[Operand], targets: Sequence[Value]) -> tuple[Operand, ...]:
        bound = {Affine.of(length) for target in targets for _, length in target.binds}
        skipped = len(operands) - len(targets)
        return tuple(operands[:skipped]) + tuple(
            d.alias(d.one(ops.Empty(dense(target.type)), *shape), Spec(target.type, shape))
            if is_undefined(operand) and isinstance(target.type, Array)
            else operand
            for operand, target in zip(operands[skipped:], targets, strict=True)
            for shape in [tuple(Affine(0) if n in bound else n for n in target.shape)]
        )

    for inner in node.regions:
        with d.builder.inserting(inner, None):
            inner.results = defined(inner.results, node.results)
    if isinstance(node.op, ops.Loop):
        with d.builder.inserting(region, previous(region, node)):
            node.operands = defined(node.operands, node.results)


def _bypass_lists(timeline: MemoryTimeline) -> None:
    """Remove each phi that always holds the same list, and use that list itself."""
    mapped = ValueMap()
    for node, home in timeline.home.items():
        visible = {home, *(timeline.home[outer] for outer in timeline.around(home))}
        kept = [True] * len(node.results)
        for k, (result, param, *_) in enumerate(phis(node)):
            roots = timeline.memory.roots(result) if isinstance(result.type, ListOf) else ()
            if len(roots) == 1 and timeline.born(root := next(iter(roots))).region in visible:
                kept[k] = False
                if home is timeline.region:  # The recording may go on to use the old name.
                    arms = Region(results=(root,)), Region(results=(root,))
                    result.node = Node(ops.If(), (TRUE,), node.at, arms, (result,))
                    home.nodes.append(result.node)
                mapped[result] = mapped[param] = root
        if not all(kept):
            keep_phis(node, kept)
    replace_uses(timeline.region, mapped)


def _needs_loops(node: Node) -> bool:
    """Whether the op, like `cumprod` or `np.maximum.at`, is differentiated step by step."""
    op = node.op
    return (
        (isinstance(op, ops.Reduce) and op.function == "multiply")
        or (isinstance(op, ops.Scan) and op.function != "add")
        or (isinstance(op, ops.IndexPut) and op.combine not in (None, "add", "subtract"))
    )


def _spell_out(d: Arithmetic, node: Node) -> bool:
    """Emit the node's work as scalar loops. Say whether the node stays, to copy their result."""
    op, array = node.op, node.operands[0]

    def get(source: Operand, at: Sequence[Operand]) -> Operand:
        return d.one(ops.GetElement(), source, *at) if is_array(source) else source

    def combine(function: str, target: Operand, at: Sequence[Operand], *terms: Operand) -> None:
        d.emit(ops.SetElement(), target, d.map(function, *terms), *at)

    if isinstance(op, ops.IndexPut):
        value, *indices = map(d.copy, node.operands[1:])
        ndim = len(indices[0].shape)

        def put(*at: Affine) -> None:
            position = [*(get(index, at[:ndim]) for index in indices), *at[ndim:]]
            combine(str(op.combine), array, position, get(array, position), get(value, at))

        d.repeat(indices[0].shape + array.shape[len(indices) :], put)
        return False

    (result,) = node.results
    if isinstance(op, ops.Reduce):
        type_ = result.type if isinstance(result.type, Array) else Array(dtype_of(result), ())
        out = d.new(type_, result.shape, node.operands[1])

        def fold(*at: Affine) -> None:
            position = [i for axis, i in enumerate(at) if axis not in op.axes]
            combine(op.function, out, position, get(out, position), get(array, at))

        d.repeat(array.shape, fold)
    else:
        assert isinstance(op, ops.Scan)
        out = d.new(array_type(result), result.shape, array)

        def advance(*at: Affine) -> None:
            position = [i + (axis == op.axis) for axis, i in enumerate(at)]
            combine(op.function, out, position, get(out, at), get(out, position))

        d.repeat(tuple(n - (axis == op.axis) for axis, n in enumerate(out.shape)), advance)
    node.op = ops.Map("cast", array_type(result)) if is_array(result) else ops.GetElement()
    node.operands = (out,)
    return True
