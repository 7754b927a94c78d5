"""The first step of every differentiation: to record one call of the function."""

import itertools
from collections.abc import Sequence
from typing import Any

from tostatic.program.derivatives import DIFFERENTIATED
from tostatic.program.editing import move_nodes
from tostatic.program.ir import Operand, Region
from tostatic.program.values import substitute
from tostatic.transpiler.record import current
from tostatic.transpiler.record.core.errors import Unreachable
from tostatic.transpiler.record.values.dispatch import call
from tostatic.transpiler.record.values.protocol import describe
from .tracing import editing, isolated, record_into
from .trees import Tree, map_numbers
from .zero_derivatives import warn_if_only_compared


class _UsersCalls:
    """Counts the differentiations of one recording, less those of our library."""

    count = 0


class RecordedCall:
    """One call of a function, recorded into an isolated region that is not yet emitted.

    `inputs` are the leaves of the arguments at `argnums`, and the region's results are the inexact
    leaves of `result`. The trees `arguments` and `results` give their structures.
    """

    def __init__(
        self,
        function: object,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        argnums: object,
        has_aux: bool = False,
        mode: str = "reverse",
    ) -> None:
        rec, self.region = current(), Region()
        numbers = argnums if isinstance(argnums, tuple) else (argnums,)
        self.positions = [self._position(k, args) for k in numbers]
        if len(set(self.positions)) < len(self.positions):
            rec.raises(ValueError, "`argnums` names an argument twice")
        chosen = tuple(args[k] for k in self.positions)
        self.arguments, leaves = Tree.flatten(chosen)
        with editing() as d:
            self.inputs = [*map(d.distinct, leaves)]

        def body() -> list[Operand]:
            rec.scopes[-1].memo[DIFFERENTIATED] = (
                *(rec.recall(DIFFERENTIATED) or ()),
                *self.inputs,
            )
            given = dict(zip(self.positions, self.arguments.build(iter(self.inputs), chosen)))
            passed = [given.get(k, arg) for k, arg in enumerate(args)]
            self.result = result = call(function, *passed, **kwargs)
            if has_aux and not (isinstance(result, tuple) and len(result) == 2):
                rec.raises(TypeError, "with `has_aux`, the function must return a pair")
            self.results, outputs = Tree.flatten(result[0] if has_aux else result)
            return outputs

        made = rec.state(_UsersCalls)
        made.count = count = made.count + (not rec.frames.in_library)
        try:
            record_into(self.region, body, mode)
        except Unreachable:  # The function always raises. Its nodes are emitted as they are.
            isolated(self.region)
            with editing() as d:
                move_nodes(d.builder.region, self.region)
            raise
        mapped = isolated(self.region)
        self.inputs = [substitute(each, mapped) for each in self.inputs]
        self.result = map_numbers(self.result, lambda operand: substitute(operand, mapped))
        self._require_inexact(args)
        # A derivative may well be constant between kinks, so the outer of two says nothing.
        if made.count == count and not rec.frames.in_library:
            given = self.positions, self.arguments, self.region, self.inputs
            warn_if_only_compared(function, *given)

    def _position(self, number: int, args: Sequence[Any]) -> int:
        if not -len(args) <= number < len(args):
            text = f"`argnums` has {number}, but there are {len(args)} arguments"
            current().raises(TypeError, text)
        return number % len(args)

    def _require_inexact(self, args: Sequence[Any]) -> None:
        for position, tree in zip(self.positions, self.arguments.branches.values(), strict=True):
            if tree.cls is None and tree.dtype is None:
                found = getattr(args[position], "dtype", None) or describe(args[position])
                text = f"argument {position} is {found}, which has no gradient; pass floats"
                current().raises(TypeError, text)

    def tables(self, sparse: Sequence[int], args: Sequence[Any]) -> list[Operand]:
        """The inputs that are arrays in the arguments at the positions `sparse`."""
        chosen, found, inputs = {self._position(k, args) for k in sparse}, [], iter(self.inputs)
        for position, tree in zip(self.positions, self.arguments.branches.values(), strict=True):
            leaves = [*itertools.islice(inputs, tree.count())]
            if position in chosen and any(leaf.shape for leaf in leaves):
                chosen.remove(position)
                found += [leaf for leaf in leaves if leaf.shape]
        if chosen:
            current().raises(ValueError, "`sparse` must name tables that `argnums` names too")
        return found
