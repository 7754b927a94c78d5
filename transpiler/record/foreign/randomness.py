"""Random generators. Every draw is made on the real one, so the stream is the plain function's."""

from __future__ import annotations

import inspect
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.host_ops import Draw, PythonCall
from tostatic.program.ir import Affine, Operand
from tostatic.program.recipes import Call, Literal, ObjectRecipe, Slot, call_method
from tostatic.transpiler.calltime.guards.generators import has_other_methods
from tostatic.transpiler.calltime.guards.predicates import Equals
from tostatic.transpiler.calltime.guards.sources import Derived, Known, Scratch, Source
from tostatic.transpiler.calltime.makers import keep_made
from tostatic.transpiler.library.intrinsics import surely
from tostatic.transpiler.library.numpy import choices, draws
from tostatic.transpiler.library.numpy.multivariate_normal import multivariate_normal, validate
from tostatic.transpiler.quiet import quietly
from tostatic.transpiler.registry import primitive
from ..core.errors import Unsupported
from ..core.facts import Fact
from ..core.recorder import current
from ..numpy import shapes
from ..values.array import SymArray
from ..values.dispatch import call, inline
from ..values.folding import is_constant
from ..values.lists import SymList
from ..values.opaque import SymOpaque
from ..values.protocol import Reconstructor, describe, symbolic
from ..values.scalars import for_each_kind, may_be_promoted
from . import draw_types, host_calls

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)

_IS_PATCHED = Fact[bool]()  # By a generator's source, once that has its guard.
_BITS = (np.random.PCG64, np.random.PCG64DXSM, np.random.MT19937, np.random.Philox, np.random.SFC64)


class ListedGenerator(SymOpaque):
    """One at `index` in the list at `source`, which each call brings anew. `real` is of its class.

    A generator that the program makes has a list to itself. Those of many objects share one.
    """

    def __init__(self, real: Any, source: Source, index: Affine | None = None) -> None:
        super().__init__(real, source)
        self.index = Affine(0) if index is None else index

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        if into.by_value:
            raise Unsupported(f"{self.description} is passed to NumPy")
        return self.item(into)

    def item(self, into: Reconstructor) -> ObjectRecipe:
        return Call(list.__getitem__, (into.external(self.source), into.slot(self.index)))


def example_of(cls: type) -> Any:
    return np.random.default_rng(0) if cls is np.random.Generator else cls(0)


def _making(make: Callable[..., Any]) -> Callable[..., Any]:
    def record(seed: Any = None) -> Any:
        into = Reconstructor(by_value=True)
        given: ObjectRecipe
        if not isinstance(seed, SymOpaque):
            example, given = 0, into.pack(seed)
        elif make is np.random.default_rng and isinstance(seed.real, np.random.Generator):
            return seed
        elif isinstance(seed, ListedGenerator):
            example, given = seed.real, seed.item(into)
        else:
            raise Unsupported(f"{describe(seed)} is a seed")
        made = ListedGenerator(make(example), current().guards.read(Scratch()))
        parts = into.external(made.source), Literal(make), given
        current().emit(PythonCall(Call(keep_made, parts)), *into.operands)
        return made

    return record


for _make in (np.random.default_rng, np.random.SeedSequence, *GENERATORS, *_BITS):
    primitive(_make)(_making(_make))


@primitive(np.random.seed)
def _seed(seed: object = None) -> None:
    host_calls.call_for_effect(np.random.seed, (seed,), {})


@primitive(np.random.ranf, np.random.sample)
def _random_sample(*args: object, **kwargs: object) -> Any:
    return call(current().wrap(np.random.random_sample), *args, **kwargs)


def draw(owner: SymOpaque, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """A method of a generator."""
    if type(owner.real) not in GENERATORS:
        raise Unsupported(f"{describe(owner)}, a subclass of a generator, is drawn from")
    is_pythons = isinstance(owner.real, random.Random)
    if name == "shuffle" and not (args and _can_be_shuffled(args[0], is_pythons)):
        raise Unsupported("what is shuffled is no array or list", "shuffle an array")
    if name == "getstate":
        raise Unsupported("`random.getstate` is called", "use NumPy's `Generator`")
    if name == "getrandbits" and not (len(args) == 1 and inline(_fits_an_integer, *args)):
        raise Unsupported("`random.getrandbits` may give more than 63 bits")
    table = choices.PYTHON_CHOICES if is_pythons else choices.NUMPY_CHOICES
    if name in table and hasattr(owner.real, name):
        if _is_patched(owner):
            raise Unsupported(f"`{name}` is called on a generator whose methods have been replaced")
        return inline(table[name], owner, *args, **kwargs)
    if name == "multivariate_normal":
        return inline(multivariate_normal, owner, *args, **kwargs)
    if not is_pythons:
        args, kwargs = draw_types.with_plain_arrays(name, args, kwargs)
    if (rewritten := _reparameterised(owner, name, args, kwargs)) is not None:
        return inline(rewritten, owner, *args, **kwargs)
    return _plain_draw(owner, name, *args, **kwargs)


def _can_be_shuffled(value: object, is_pythons: bool) -> bool:
    is_array = all(issubclass(cls, np.ndarray) for cls in symbolic(value).python_types())
    return isinstance(value, SymList | SymArray) or (is_array and not is_pythons)


def _fits_an_integer(bits: Any) -> bool:
    return surely(bits < 64)


@primitive(draws.plain_draw)
def _plain_draw(generator: SymOpaque, name: str, /, *args: object, **kwargs: object) -> Any:
    for k, arg in enumerate(values := [*args, *kwargs.values()]):
        if may_be_promoted(arg):  # Each kind of number gets a draw of its own.

            def with_kind(one: object, k: int = k) -> Any:
                given = [*values[:k], one, *values[k + 1 :]]
                named = dict(zip(kwargs, given[len(args) :], strict=True))
                return _plain_draw(generator, name, *given[: len(args)], **named)

            return for_each_kind(with_kind, lambda kind: kind, [arg])
    is_pythons = isinstance(generator.real, random.Random)
    model = draw_types.model(is_pythons, name, args, kwargs)
    return _call(generator, call_method, (name,), args, kwargs, model)


@primitive(choices.is_differentiating)
def _is_differentiating() -> bool:
    return bool(current().recall(DIFFERENTIATING))


@primitive(validate)
def _validate(*args: object) -> None:
    host_calls.call_for_effect(validate, args, {})


@primitive(choices.sample_positions)
def _sample_positions(generator: SymOpaque, length: object, k: object) -> Any:
    model = draw_types.Model((2, 2), {}, shapes.shape_of(k))
    return _call(generator, choices.sample_positions, (), (length, k), {}, model)


def _reparameterised(
    owner: SymOpaque, name: str, args: Sequence[Any], kwargs: dict[str, Any]
) -> Callable[..., Any] | None:
    """The draw by the reparameterisation trick, if its derivatives may be wanted."""
    table = draws.PYTHON_DRAWS if isinstance(owner.real, random.Random) else draws.NUMPY_DRAWS
    if name not in table or not current().recall(DIFFERENTIATING):
        return None
    try:
        given = inspect.signature(table[name]).bind(owner, *args, **kwargs).arguments
    except TypeError:
        return None
    parameters = [value for key, value in given.items() if key not in draws.NOT_DIFFERENTIATED]
    return None if is_constant(tuple(parameters)) else table[name]


def _call(
    owner: SymOpaque,
    function: Callable[..., Any],
    head: Sequence[str],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    model: draw_types.Model,
) -> Any:
    """`function(generator, *head, *args)`. The `model`, on a scratch generator, tells the type."""
    rec, into, cls = current(), Reconstructor(by_value=True), type(owner.real)
    tail = into.call(function, (*head, *args), kwargs)
    probed = tail
    if model.args is not args:
        probed = into.call(function, (*head, *model.args), model.kwargs)
    generator: ObjectRecipe = Slot(len(into.operands))
    holder: list[Operand] = [rec.inputs.object_at(owner.source)]
    if isinstance(owner, ListedGenerator):
        generator = Call(list.__getitem__, (generator, Slot(len(into.operands) + 1)))
        holder.append(owner.index)
    call = replace(tail, args=(generator, *tail.args))
    probed = replace(probed, args=(Literal(example_of(cls)), *probed.args))
    op = PythonCall if _is_patched(owner) else partial(Draw, family=cls.__name__)
    if not into.operands and _raises(probed):
        rec.emit(op(call), *holder)  # It may take numbers first, as `expovariate(0)` does.
    return host_calls.emit(call, probed, into.operands, model.shape, op, holder)


def _raises(call: Call) -> bool:
    try:
        with quietly():
            call.fill((), {})
    except Exception:
        return True
    return False


def _is_patched(owner: SymOpaque) -> bool:
    """Whether a method has been replaced, as by a mock. NumPy's cannot be."""
    if type(owner.real) is not random.Random:
        return False
    source = Known(None) if isinstance(owner, ListedGenerator) else owner.source
    if (is_patched := _IS_PATCHED.recall(source)) is None:
        is_patched = has_other_methods(owner.real)
        current().guards.require(Derived(has_other_methods, (source,)), Equals(is_patched))
        _IS_PATCHED.note(source, is_patched, everywhere=True)
    return is_patched
