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
from tostatic.program.ir import Shape
from tostatic.program.ops.host import Draw, PythonCall
from tostatic.program.recipes import Call, Literal, ObjectRecipe, Slot, call_method
from tostatic.transpiler.library.numpy import choices, draws
from tostatic.transpiler.library.python import standard
from tostatic.transpiler.registry import primitive
from ..core.errors import Unsupported
from ..core.facts import Fact
from ..core.recorder import current
from ..guards.predicates import Equals
from ..guards.sources import Derived, Known, Scratch
from ..numpy import shapes
from ..values.array import SymArray, without_subclass
from ..values.dispatch import call, inline
from ..values.folding import is_constant
from ..values.lists import SymList
from ..values.opaque import SymOpaque
from ..values.protocol import Reconstructor, describe, symbolic
from . import host_calls

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)

_UNPATCHED = {
    name: member
    for name, member in vars(random.Random).items()
    if not callable(member) or getattr(member, "__globals__", None) is vars(random)
}
_IS_PATCHED = Fact[bool]()  # By a generator's source, once that has its guard.
_BITS = (np.random.PCG64, np.random.PCG64DXSM, np.random.MT19937, np.random.Philox, np.random.SFC64)
_BY_SIZE_POSITION = (
    "random random_sample standard_normal standard_exponential standard_cauchy",
    "choice exponential poisson geometric rayleigh chisquare standard_gamma standard_t"
    " pareto weibull power",
    "normal uniform integers randint binomial gamma beta lognormal laplace gumbel logistic"
    " f wald vonmises",
    "triangular",
)
_SIZE_POSITIONS = {name: k for k, names in enumerate(_BY_SIZE_POSITION) for name in names.split()}


class _MadeGenerator(SymOpaque):
    """One that the program makes. It lives in a list at `source`, which each call brings anew."""

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        if into.by_value:
            raise Unsupported(f"{self.description} is passed to NumPy")
        return self.made(into)

    def made(self, into: Reconstructor) -> ObjectRecipe:
        return Call(list.__getitem__, (into.external(self.source), Literal(0)))


def _keep(holder: list[Any], make: Callable[..., Any], *args: object, **kwargs: object) -> None:
    holder[:] = [make(*args, **kwargs)]


def _making(make: Callable[..., Any]) -> Callable[..., Any]:
    def record(seed: Any = None) -> Any:
        into = Reconstructor(by_value=True)
        given: ObjectRecipe
        if not isinstance(seed, SymOpaque):
            example, given = 0, into.pack(seed)
        elif make is np.random.default_rng and isinstance(seed.real, np.random.Generator):
            return seed
        elif isinstance(seed, _MadeGenerator):
            example, given = seed.real, seed.made(into)
        else:
            raise Unsupported(f"{describe(seed)} is a seed")
        made = _MadeGenerator(make(example), current().guards.read(Scratch()))
        parts = into.external(made.source), Literal(make), given
        current().emit(PythonCall(Call(_keep, parts)), *into.operands)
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


def _shuffle(generator: Any, by_swaps: bool, x: Any) -> None:
    order, items = np.arange(len(x)), list(x)
    if by_swaps:
        _shuffle_by_swaps(generator, order)
    else:
        generator.shuffle(order)
    for position in range(len(x)):
        x[position] = items[order[position]]


def _shuffle_by_swaps(generator: Any, x: Any) -> None:
    """That of the `random` module."""
    for last in range(len(x) - 1, 0, -1):
        other = generator.randrange(last + 1)
        x[last], x[other] = x[other], x[last]


def _shuffle_rows(generator: Any, x: Any) -> None:
    x[...] = x[generator.permutation(len(x))]


def _is_view_cast(value: object, generator: SymOpaque) -> bool:
    """Whether NumPy's generator is given an array of records, of dates or of a subclass."""
    is_array = all(issubclass(cls, np.ndarray) for cls in symbolic(value).python_types())
    is_numpys = not isinstance(generator.real, random.Random)
    return is_array and is_numpys and not isinstance(value, SymArray)


def _choice(generator: Any, seq: Any) -> Any:
    if len(seq) == 0:
        raise IndexError("Cannot choose from an empty sequence")
    return seq[generator.randrange(len(seq))]


def _sample_positions(generator: random.Random, count: int, k: int) -> Any:
    return np.array(generator.sample(range(count), k), np.int64)


def _sample(generator: Any, population: Any, k: Any) -> Any:
    if not isinstance(population, (list, tuple, range, str)):
        raise TypeError("Population must be a sequence")
    positions = _positions(generator, len(population), k)
    return [population[positions[each]] for each in range(k)]


@primitive()
def _positions(generator: SymOpaque, count: object, k: object) -> Any:
    return _call(generator, _sample_positions, (count, k), {}, shapes.shape_of(k))


@primitive(choices.plain_draw)
def _plain_draw(generator: SymOpaque, name: str, /, *args: object, **kwargs: object) -> Any:
    return _call(generator, call_method, (name, *args), kwargs, _drawn_shape(name, args, kwargs))


@primitive(choices.validate)
def _validate(*args: object) -> None:
    host_calls.call_for_effect(choices.validate, args, {})


def draw(owner: SymOpaque, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """A method of a generator. Those that pick from Python's sequences draw positions."""
    if type(owner.real) not in GENERATORS:
        raise Unsupported(f"{describe(owner)}, a subclass of a generator, is drawn from")
    if name in _SIZE_POSITIONS and name != "choice":  # A distribution gives a plain array.
        args = [*map(without_subclass, args)]
        kwargs = {
            key: arg if key == "out" else without_subclass(arg) for key, arg in kwargs.items()
        }
    if name == "shuffle" and len(args) == 1 and isinstance(args[0], SymList):
        by_swaps = isinstance(owner.real, random.Random) and not _is_patched(owner)
        return inline(_shuffle, owner, by_swaps, *args, **kwargs)
    if name == "shuffle" and len(args) == 1 and not kwargs and _is_view_cast(args[0], owner):
        return inline(_shuffle_rows, owner, *args)
    if name == "shuffle" and not (args and isinstance(args[0], SymArray)):
        raise Unsupported("what is shuffled is no array or list", "shuffle an array")
    if (rewritten := _reparameterised(owner, name, args, kwargs)) is not None:
        return inline(rewritten, owner, *args, **kwargs)
    if not isinstance(owner.real, random.Random):
        if name == "choice":
            return inline(choices.choice, owner, *args, **kwargs)
        return _plain_draw(owner, name, *args, **kwargs)
    if name == "choices":
        return inline(standard.choices, owner, *args, **kwargs)
    if name in ("getstate", "getrandbits"):
        raise Unsupported(f"`random.{name}` is called", "use NumPy's `Generator`")
    if name in ("choice", "sample"):
        return inline(_choice if name == "choice" else _sample, owner, *args, **kwargs)
    return _call(owner, call_method, (name, *args), kwargs, None)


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
    args: Sequence[Any],
    kwargs: dict[str, Any],
    shape: Shape | None,
) -> Any:
    """`function(generator, *args)`. A scratch generator tells the type, so no number is lost."""
    into, cls = Reconstructor(by_value=True), type(owner.real)
    tail = into.call(function, args, kwargs)
    scratch = np.random.default_rng(0) if cls is np.random.Generator else cls(0)
    generator: ObjectRecipe = Slot(len(into.operands))
    if isinstance(owner, _MadeGenerator):
        generator = Call(list.__getitem__, (generator, Literal(0)))
    probed, call = (replace(tail, args=(g, *tail.args)) for g in (Literal(scratch), generator))
    source = current().inputs.object_at(owner.source)
    op = PythonCall if _is_patched(owner) else partial(Draw, family=cls.__name__)
    return host_calls.emit(call, probed, into.operands, shape, op, [source])


def _is_patched(owner: SymOpaque) -> bool:
    """Whether a method has been replaced, as by a mock. NumPy's cannot be."""
    if type(owner.real) is not random.Random:
        return False
    source = Known(owner.real) if isinstance(owner, _MadeGenerator) else owner.source
    if (is_patched := _IS_PATCHED.recall(source)) is None:
        is_patched = _has_other_methods(owner.real)
        current().guards.require(Derived(_has_other_methods, (source,)), Equals(is_patched))
        _IS_PATCHED.note(source, is_patched, everywhere=True)
    return is_patched


def _has_other_methods(generator: random.Random) -> bool:
    return vars(random.Random) != _UNPATCHED or any(map(callable, vars(generator).values()))


def _drawn_shape(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Shape | None:
    """The `size` argument, for the methods whose result has just that shape."""
    position = _SIZE_POSITIONS.get(name)
    size = tuple(args) if name in ("rand", "randn") else kwargs.get("size")
    if position is not None and position < len(args):
        size = args[position]
    return (
        shapes.shape_of(size)
        if size is not None and (position is not None or name in ("rand", "randn"))
        else None
    )
