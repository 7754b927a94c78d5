"""The warning for a derivative that is zero because its argument is only compared."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import FunctionType
from typing import Any

from tostatic.program import undo
from tostatic.program.ir import Operand, Region
from tostatic.transpiler.calltime.trust import PACKAGE
from tostatic.transpiler.record import current
from tostatic.transpiler.record.values.bound import Bound
from ..analysis.comparisons import only_compared
from .trees import Tree

_WARNING = """\
{at}: the derivative by {name} is zero, since the result depends on it only through comparisons
{at.line:5} | {at.source}
hint: find a root with `scipy.optimize.brentq`, write a smooth form, or give the derivative with \
`custom_jvp` or `custom_vjp`; if zero is meant, say so with `stop_gradient`"""


def warn_if_only_compared(
    function: object, positions: Sequence[int], trees: Tree, region: Region, inputs: list[Operand]
) -> None:
    """The `trees` of the arguments at `positions` have the region's `inputs` as their leaves."""
    if found := only_compared(region, inputs):
        pairs = zip(positions, trees.branches.values(), strict=True)
        names = [(k, path) for k, tree in pairs for path in _paths(tree)]
        for leaf, comparison in found.items():
            position, path = names[leaf]
            name = _parameter(function, position)
            name = f"`{name}{path}`" if name else f"argument {position}{path}"
            text = _WARNING.format(at=comparison.at, name=name)
            undo.append(current().warnings, (text, comparison.at))


def _paths(tree: Tree) -> Iterator[str]:
    """How each leaf is reached, as in `["rates"][0]` or `.mass`."""
    if tree.dtype is not None:
        yield ""
    for key, branch in tree.branches.items():
        is_item = tree.cls is not None and issubclass(tree.cls, tuple | list | dict)
        yield from ((f"[{key!r}]" if is_item else f".{key}") + rest for rest in _paths(branch))


def _parameter(function: Any, position: int) -> str | None:
    """Its name. A function of ours that is bound to the user's hands the arguments on."""
    while isinstance(function, Bound):
        module = function.function.__module__ if type(function.function) is FunctionType else ""
        if (module or "").startswith(PACKAGE) and function.args:
            function = function.args[0]
        else:
            function, position = function.function, position + len(function.args)
    with suppress(AttributeError, IndexError):
        code = getattr(function, "real", function).__code__
        return str(code.co_varnames[: code.co_argcount][position])
    return None
