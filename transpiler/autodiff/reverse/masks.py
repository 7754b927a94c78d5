"""Joins the two parts into which a mask has split a cotangent.

The adjoint of `x[mask] += c` is `where(mask, 0, g) + where(mask, g, 0)`. That is just `g`, for
which no mask has to be taped.
"""

from tostatic.program.ir import Operand, Value
from tostatic.program.ops import Map
from tostatic.program.values import dtype_of, known


def add_term(terms: list[Operand], term: Operand) -> None:
    """Put a term among those of a sum. No array in them may be written later."""
    if (selection := _selection(term)) and known(selection[2]) == 0:
        mask, whole, _ = selection
        while (inner := _selection(whole)) and inner[0] is mask:
            whole = inner[1]
        for k, other in enumerate(terms):
            rest = _selection(other)
            if rest and rest[0] is mask and known(rest[1]) == 0 and rest[2] is whole:
                terms[k] = whole
                return
    terms.append(term)


def _selection(term: Operand) -> tuple[Operand, ...]:
    """The operands of the `where` that has made a term, if one has."""
    node = term.node if isinstance(term, Value) else None
    if node is None or not isinstance(node.op, Map) or node.op.function != "where":
        return ()
    return node.operands if all(dtype_of(o) == dtype_of(term) for o in node.operands[1:]) else ()
