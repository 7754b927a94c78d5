"""Host calls whose results are constants for every differentiation, such as a solver's."""

from collections.abc import Sequence

import numpy as np

from tostatic.program.editing import Editor, move_nodes
from tostatic.program.ir import Operand, Region, Value
from tostatic.program.ops import HostCall
from tostatic.program.types import Packing
from tostatic.program.values import array_type, dtype_of, is_array
from tostatic.transpiler.autodiff.core.algebra import Arithmetic, is_inexact
from tostatic.transpiler.autodiff.core.marks import Detach, Surrogate
from tostatic.transpiler.autodiff.prepare.isolate import Surroundings
from ..core.errors import Unsupported
from ..core.recorder import current


def emit(op: HostCall, operands: Sequence[Operand], written: Sequence[Value]) -> list[Operand]:
    """The call writes to copies. The elements that it changes get the derivative NaN.

    That does no harm in a work array, which is written again before it is read.
    """
    rec = current()
    _require_apart(written, [each for each in operands if isinstance(each, Value)])
    d = Arithmetic(Editor(Region(), rec.location()))
    copies: dict[Operand, Operand] = {array: d.snapshot(array) for array in written}
    move_nodes(rec.scopes[-1].region, d.builder.region)
    results = rec.emit(op, *(copies.get(each, each) for each in operands))
    d = Arithmetic(Editor(Region(), rec.location()))
    for old, new in copies.items():
        d.store(old, _with_unknown_slopes(d, old, new, operands) if is_inexact(old) else new)
    move_nodes(rec.scopes[-1].region, d.builder.region)
    rec.writes.note(None)
    return [rec.one(Detach(1), each) if is_inexact(each) else each for each in results]


def _require_apart(written: Sequence[Value], others: Sequence[Value]) -> None:
    rec, arrays = current(), [*filter(is_array, others)]
    regions = [scope.region for scope in rec.scopes[1:]]
    for array in written:
        outside = Surroundings(rec.entry, regions, rec.inputs.overlapping())
        is_dense = array_type(array).packing == Packing.DENSE
        if not is_dense or len({*outside.overlapping(array, arrays)}) > 1:
            problem = "a solver's callback writes a part of an outer array, and is differentiated"
            raise Unsupported(problem, "make that array inside the callback")


def _with_unknown_slopes(
    d: Arithmetic, old: Operand, new: Operand, sources: Sequence[Operand]
) -> Operand:
    floats = [each for each in sources if is_inexact(each)]
    sums = [d.sum(each) if is_array(each) else each for each in floats]
    total = d.total([d.cast(d.map("real", each), dtype_of(old)) for each in sums])
    new = d.one(Detach(1), new)
    unknown = d.spread(d.map("multiply", total, np.nan), old.shape)
    return d.one(Surrogate(), new, d.map("where", d.map("equal", old, new), old, unknown))
