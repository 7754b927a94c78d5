"""Records a call of a `custom_jvp` function, and `stop_gradient`.

The rule is recorded on detached arguments, and on tangents that are zeros with the derivatives of
the arguments. Its result then gets the derivatives of its tangent. That is linear in those zeros,
so forward mode applies the rule, and reverse mode its transpose.
"""

import functools
import inspect
from collections.abc import Sequence
from types import FunctionType
from typing import Any

from tostatic.program.ir import Operand
from tostatic.program.ops import Reduce
from tostatic.program.recipes import message
from tostatic.program.values import FALSE, is_array
from tostatic.transpiler.library import differentiation
from tostatic.transpiler.record import current
from tostatic.transpiler.record.core.errors import Unsupported
from tostatic.transpiler.record.values.array import SymArray
from tostatic.transpiler.record.values.dispatch import (
    binary,
    call,
    get_attribute,
    inline,
    specialized,
)
from tostatic.transpiler.record.values.function import SymFunction
from tostatic.transpiler.record.values.instance import Instance
from tostatic.transpiler.record.values.lists import SymList
from tostatic.transpiler.record.view_casts.base import ViewCast
from tostatic.transpiler.registry import primitive
from ..core.algebra import Arithmetic
from ..core.marks import Detach, Surrogate
from .custom_rules import remembering
from .tracing import differentiations, editing
from .trees import SYMBOLIC, Tree

_TANGENT = "the tangent that a `custom_jvp` rule returns"


class OwnSurrogate(Surrogate, eq=False):
    """A `Surrogate` for the differentiation at `depth` alone. Those around it see the value."""

    name = "own_surrogate"
    depth: int


class LocalJVP:
    """Stands for a `custom_jvp` function that recorded code makes. It is recorded itself."""

    def __init__(self, function: Any, nondiff_argnums: Sequence[int]) -> None:
        self.function, self.nondiff_argnums = function, tuple(nondiff_argnums)
        self.rule: Any = None

    def defjvp(self, rule: Any) -> Any:
        self.rule = rule
        return rule

    def defjvps(self, *rules: Any) -> None:
        if self.nondiff_argnums:
            raise TypeError("`defjvps` cannot be used with `nondiff_argnums`; use `defjvp`")
        self.rule = rules

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return _call_local(self, *args, **kwargs)


def make_local(function: object, nondiff_argnums: object) -> Any:
    return inline(LocalJVP, function, nondiff_argnums)


def _call_local(local: LocalJVP, /, *args: Any, **kwargs: Any) -> Any:
    return local.function(*args, **kwargs)


@primitive(_call_local)
def _record_local(local: Instance, /, *args: Any, **kwargs: Any) -> Any:
    function, rule, nondiff = map(local.getattr, ("function", "rule", "nondiff_argnums"))
    return record_call(function, rule, nondiff, local, args, kwargs)


def record_stop(value: object) -> Any:
    """The last copy is the one that the user may write."""

    def copied(leaf: object) -> Any:
        is_copied = isinstance(leaf, SymArray | ViewCast)
        return call(get_attribute(leaf, "copy"), "K") if is_copied else leaf

    def stopped(leaf: object) -> Any:
        if isinstance(leaf, SymList):  # Its length is known only at run time.
            return call(list, call(differentiation.detached, leaf))
        return copied(call(differentiation.detached, leaf))

    return SYMBOLIC.map(stopped, value)


def record_call(
    function: Any, rule: Any, nondiff: Any, identity: object, args: Any, kwargs: dict[str, Any]
) -> Any:
    """The rule serves the innermost differentiation that it is not already being recorded for.

    So a call of the function within its own rule serves the next one, and the last is a plain call.
    """
    rec, key = current(), (OwnSurrogate, identity if isinstance(identity, str) else id(identity))
    served = rec.recall(key) or frozenset()
    depth = max(set(range(1, len(differentiations()) + 1)) - served, default=0)
    if not depth:
        return call(function, *args, **kwargs)
    if rule is None:
        rec.raises(TypeError, "a `custom_jvp` function is differentiated before its `defjvp`")
    args = _positional(function, args, kwargs)
    fixed = sorted(specialized(k, "`nondiff_argnums`") for k in nondiff)
    if not all(0 <= k < len(args) for k in fixed):
        rec.raises(TypeError, f"`nondiff_argnums` is {fixed}, but there are {len(args)} arguments")
    varied = tuple(arg for k, arg in enumerate(args) if k not in fixed)
    arguments, inputs = Tree.flatten(varied)
    primals = arguments.build((rec.one(Detach(depth), each) for each in inputs), varied)
    with editing() as d:
        seeds = [d.one(OwnSurrogate(depth), d.zeros_like(x, x.shape), x) for x in inputs]
    tangents = arguments.build(iter(seeds))
    with remembering(key, served | {depth}):
        if isinstance(rule, tuple):
            pair = _sum_of_terms(function, rule, identity, primals, tangents)
        else:
            pair = call(rule, *(args[k] for k in fixed), primals, tangents)
    if not isinstance(pair, tuple) or len(pair) != 2:
        rec.raises(TypeError, "the rule of a `custom_jvp` must return a pair")
    results, outputs = Tree.flatten(pair[0])
    slopes = list(results.match(pair[1], _TANGENT))
    with editing() as d:
        found = [_with_tangent(d, y, t, depth) for y, t in zip(outputs, slopes, strict=True)]
    return results.build(iter(found), pair[0])


def _positional(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Any]:
    """As in JAX, a rule gets all the arguments by position, those with defaults too."""
    own = function.recorded.get() if isinstance(function, SymFunction) else function
    if not isinstance(own, FunctionType):
        if kwargs:
            raise Unsupported("this `custom_jvp` callable is given keywords", "pass them in order")
        return args
    try:
        given = inspect.signature(own).bind(*args, **kwargs)
    except TypeError as error:
        current().reraise(error)
    given.apply_defaults()
    if not kwargs.keys().isdisjoint(given.kwargs):
        current().raises(TypeError, "a `custom_jvp` function takes no keyword-only arguments")
    return given.args


def _sum_of_terms(
    function: object, rules: tuple[Any, ...], identity: object, primals: Any, tangents: Any
) -> tuple[Any, Any]:
    """What `defjvps` means. An integer has no tangent, and so no term."""
    if len(rules) != len(primals):
        text = f"`defjvps` has {len(rules)} rules, but there are {len(primals)} arguments"
        current().raises(TypeError, text)
    result = record_call(function, rules, (), identity, primals, {})
    pairs = [(rule, t) for rule, t in zip(rules, tangents, strict=True) if rule is not None]
    terms = [call(rule, t, result, *primals) for rule, t in pairs if t is not None]
    return result, functools.reduce(_added, terms) if terms else None


def _added(a: object, b: object) -> Any:
    others = iter(SYMBOLIC.leaves(b))
    return SYMBOLIC.map(lambda leaf: binary("add", leaf, next(others)), a)


def _with_tangent(d: Arithmetic, value: Operand, tangent: Operand | None, depth: int) -> Operand:
    """`value` keeps its own derivatives, which are by what the function closes over."""
    if tangent is None:
        return value
    tangent = d.resized(d.conformed(tangent, value, _TANGENT), value.shape)
    offset = d.map("greater", d.map("absolute", tangent), 0)
    if is_array(offset):
        offset = d.one(Reduce.of("logical_or", offset, range(len(offset.shape))), offset, FALSE)
    problem = message(ValueError, f"{_TANGENT} must be linear in the tangents, but is not 0 at 0")
    d.builder.check(d.builder.negate(offset), problem)
    return d.one(OwnSurrogate(depth), value, d.map("add", value, tangent))
