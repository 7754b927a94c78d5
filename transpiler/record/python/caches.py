"""`functools.lru_cache` and `cache`. A function from outside must be pure, and goes one of 3 ways:

- A cheap one is inlined if its result is immutable and depends on its arguments alone.
- Any other immutable result is costly, or may be stale. It comes from the real cache by a host
  call. Inside a loop the program remembers it, so that there is one call for each key.
- A mutable result is the cache's own object. It is fetched on entry, as an external value.

Where the source mentions the function's `cache_info`, every call goes to the real cache.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import field
from typing import Any, TypeAlias

from tostatic.program import integers, undo
from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.ir import Operand, Spec, Value, as_affine, values_in
from tostatic.program.ops import PureCall, PythonCall
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import Call, Literal
from tostatic.program.types import INT
from tostatic.program.values import TRUE, as_operand
from tostatic.transpiler.calltime.guards.predicates import Equals, Is
from tostatic.transpiler.calltime.guards.sources import Attribute, Computed, Derived, Known, Source
from tostatic.transpiler.calltime.memoised import (
    CountedCall,
    cache_counts,
    cache_parameters,
    call_cached,
    is_filled,
    tuple_of,
)
from tostatic.transpiler.calltime.options import Lesson
from tostatic.transpiler.calltime.origins import is_installed
from tostatic.transpiler.calltime.process import mentions
from tostatic.transpiler.library.python import memoisation
from tostatic.transpiler.registry import primitive
from tostatic.transpiler.rewrite.code_objects import is_own
from ..core.errors import Unreachable, Unsupported
from ..core.recorder import current
from ..core.transaction import Transaction
from ..foreign import host_calls
from ..values.bound import Bound
from ..values.dispatch import call, distribute, get_attribute, inline, integer
from ..values.folding import is_constant
from ..values.hash_index import table_made_on_entry
from ..values.instance import Instance, instantiate
from ..values.protocol import Reconstructor, SymbolicValue, describe, symbolic, wraps
from ..values.proxy import Proxy
from ..values.scalars import SymScalar, may_be_promoted, scalar
from ..values.signatures import Signature, flattened, is_immutable, number_kinds, signatures_of
from ..values.union import SymUnion
from .purity_trial import Trial, try_out, without_exits

_CACHED = type(functools.cache(len))
_MOST_SIGNATURES = 8  # Of the calls within one recursion.

_Form: TypeAlias = tuple[tuple[str, ...], Signature]  # Of a call: its keywords, and its arguments.


@dataclass
class _Analysis:
    """Of one call. `results` has what each signature of its recursive calls may give."""

    source: Source
    results: dict[_Form, list[Signature]] = field(default_factory=dict)


@dataclass
class _State:
    under_way: dict[int, _Analysis] = field(default_factory=dict)  # By the function's `id`.
    memos: dict[Hashable, Instance] = field(default_factory=dict)
    inlined: dict[Hashable, tuple[object, object]] = field(default_factory=dict)
    shortcuts: int = 0  # A count of the results that have not come by inlining.


@wraps(_CACHED)
class SymCached(Proxy):
    what = "cached function"
    binds_as_method = True
    source: Source

    def __init__(self, real: Any, source: Source, label: str) -> None:
        self.real, self.source, self.name = real, source, getattr(real, "__name__", "a function")
        self.maxsize, self.is_typed = cache_parameters(real)
        current().guards.require(
            Derived(cache_parameters, (source,)), Equals(cache_parameters(real))
        )

    def python_types(self) -> set[type]:
        return {type(self.real)}

    def truth(self) -> Operand:
        return TRUE

    def getattr(self, name: str) -> Any:
        if name in ("__wrapped__", "__name__", "__doc__"):
            return current().wrap(getattr(self.real, name), Attribute(self.source, name))
        if name not in ("cache_info", "cache_clear"):
            return super().getattr(name)
        if not current().profile.knows(Lesson.CACHE_IS_USED, id(self.real)):
            current().profile.learn_and_restart(Lesson.CACHE_IS_USED, id(self.real))
        return Bound(_cache_info if name == "cache_info" else _cache_clear, (self,))

    def _is_watched(self) -> bool:
        rec = current()
        own = getattr(self.real.__wrapped__, "__code__", None)
        by_file = {code.co_filename: code for code in (*rec.frames.inlined[::-1], own) if code}
        words, ask = sys.intern(f"{self.name}.cache_info"), rec.guards.assumptions.ask
        is_mentioned = any(
            mentions(code, words) if is_installed(file) else ask(mentions, code, words)
            for file, code in by_file.items()
            if not is_own(code)
        )
        return is_mentioned or rec.profile.knows(Lesson.CACHE_IS_USED, id(self.real))

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return distribute(
            lambda *values: self._call(tuple(kwargs), values), *args, *kwargs.values()
        )

    def _run(self, names: tuple[str, ...], values: tuple[Any, ...]) -> Any:
        return call_cached(functools.partial(call, self.getattr("__wrapped__")), names, *values)

    def _call(self, names: tuple[str, ...], values: tuple[Any, ...]) -> Any:
        rec, state = current(), current().state(_State)
        _require_hashable(values)
        if analysis := state.under_way.get(id(self.real)):
            rec.guards.require(self.source, Is(analysis.source))
            signatures = [(names, each) for each in signatures_of(values, any_text=True)]
            found = [p for each in signatures for p in analysis.results.setdefault(each, [])]
            return self._from_cache(names, values, list(dict.fromkeys(found)))
        transaction, shortcuts = Transaction(), state.shortcuts
        trial = self._analyse(names, values)
        if not is_immutable(trial.result):
            return self._on_entry(names, values, trial)
        is_self_contained = not (trial.reads_data or state.shortcuts > shortcuts)
        pays = trial.is_cheap or rec.options.final or rec.recall(DIFFERENTIATING)
        if is_self_contained and pays and not self._is_watched():
            transaction.rollback()
            return self._inlined(names, values)
        self._watch_for_clearing()
        results = signatures_of(trial.result)
        fetch = functools.partial(self._from_cache, names, values, results, trial.arrays)
        may_recur = rec.in_loop() and self.maxsize != 0 and not state.under_way
        if not may_recur or self._is_watched() or any(map(may_be_promoted, values)):
            return fetch()
        key = tuple(value for value in values if not symbolic(value).source)
        kinds = tuple(symbolic(v).source or frozenset(symbolic(v).python_types()) for v in values)
        if (self.source, names, kinds) not in state.memos:
            undo.put(state.memos, (self.source, names, kinds), table_made_on_entry())
        memo = state.memos[self.source, names, kinds]
        return inline(memoisation.remembered, memo, key, _Thunk(fetch), self.maxsize)

    def _watch_for_clearing(self) -> None:
        """Python may clear the cache at a graph break, and the program must then not go on."""
        guards = current().guards
        undo.put(guards.written, guards.read(Computed(self.source, is_filled)), None)

    def _analyse(self, names: tuple[str, ...], values: tuple[Any, ...]) -> Trial:
        """Try out the call, and the recursive ones until the types of their results settle."""
        under_way, analysis = current().state(_State).under_way, _Analysis(self.source)
        under_way[id(self.real)] = analysis
        try:
            first = try_out(self.name, lambda _: self._run(names, values))
            trials, before = [first], dict[_Form, list[Signature]]()
            while before != analysis.results:
                before = dict(analysis.results)
                if len(before) > _MOST_SIGNATURES:
                    raise Unsupported(f"`{self.name}` is cached, and recurs on changing constants")
                for signature, known in before.items():
                    trials.append(self._try_signature(*signature))
                    found = [*known, *signatures_of(trials[-1].result)]
                    analysis.results[signature] = list(dict.fromkeys(found))
            if analysis.results:
                first = try_out(self.name, lambda _: self._run(names, values))
        finally:
            del under_way[id(self.real)]
        arrays = dict.fromkeys(array for each in (first, *trials) for array in each.arrays)
        return first._replace(arrays=list(arrays))

    def _try_signature(self, names: tuple[str, ...], signature: Signature) -> Trial:
        def run(params: Sequence[Value]) -> Any:
            return self._run(names, signature.build(iter(params)))

        return try_out(self.name, run, [*map(Spec, signature.types())])

    def _inlined(self, names: tuple[str, ...], values: tuple[Any, ...]) -> Any:
        """Equal arguments of different types share an entry, so their results must not differ."""
        inlined, types = current().state(_State).inlined, number_kinds(values)
        with without_exits():
            result = self._run(names, values)
        own = types, number_kinds(result)
        first = undo.put(inlined, (self.source, names), inlined.get((self.source, names), own))
        if not self.is_typed and first[0] != own[0] and first[1] != own[1]:
            raise Unsupported(f"`{self.name}` is cached, and is given numbers of different types")
        return result

    def _from_cache(
        self,
        names: tuple[str, ...],
        values: tuple[Any, ...],
        results: Sequence[Signature],
        arrays: Sequence[Value] = (),
    ) -> Any:
        """A host call, whose result is expected to fit one of the signatures."""
        rec, into = current(), Reconstructor()
        rec.state(_State).shortcuts += 1
        if not results and rec.state(_State).under_way:
            raise Unreachable  # No result of the recursion is known yet.
        made = Call(
            flattened, (Literal(results), into.call(call_cached, (self, names, *values), {}))
        )
        types = (INT, *(type_ for each in results for type_ in each.types()))
        op = (CountedCall if self._is_watched() else PureCall)(made, types, ((),) * len(types))
        tag, *numbers = rec.emit(op, *into.operands, *arrays)
        text = f"`{self.name}` gives a number that leaves 64 bits, or a stale one of another type"
        rec.speculate(integers.at_least(rec, as_affine(tag), 0), OverflowError, text)
        operands = iter(numbers)
        built = {k: each.build(operands) for k, each in enumerate(results)}
        return SymUnion(as_affine(tag), built).split(lambda one: one)

    def _on_entry(self, names: tuple[str, ...], values: tuple[Any, ...], trial: Trial) -> Any:
        rec = current()
        rec.state(_State).shortcuts += 1
        self._watch_for_clearing()
        pairs = [*map(_known_on_entry, values)]
        is_early = not all(rec.writes.unchanged(array, 0) for array in trial.arrays)
        if is_early or self._is_watched() or self.maxsize == 0:
            raise Unsupported(f"`{self.name}` is cached, and gives {describe(trial.result)}")
        try:
            result = call_cached(self.real, names, *(real for real, _ in pairs))
        except Exception as error:
            raise Unsupported(f"`{self.name}` is cached, and raises {error!r}") from None
        sources = self.source, Known(names), *(at for _, at in pairs)
        return rec.wrap(result, Derived(call_cached, sources), self.name)


def _require_hashable(values: tuple[Any, ...]) -> None:
    for value in values:
        if isinstance(value, tuple):
            _require_hashable(value)
            continue
        for cls in symbolic(value).python_types():
            if cls.__hash__ is None:
                current().raises(TypeError, f"unhashable type: '{cls.__name__}'")
        if not (symbolic(value).source or is_immutable(value)):
            raise Unsupported(f"{describe(value)} is given to a cached function")


def _known_on_entry(value: Any) -> tuple[object, Source]:
    """An argument as it is in this call, and its source."""
    rec, own = current(), symbolic(value)
    if isinstance(value, tuple):
        parts = [*map(_known_on_entry, value)]
        sources = Known(type(value)), *(at for _, at in parts)
        return tuple_of(type(value), *(real for real, _ in parts)), Derived(tuple_of, sources)
    if own.source and hasattr(holder := getattr(own, "external", own), "real"):
        return holder.real, own.source
    if isinstance(value, SymScalar) and not may_be_promoted(value):
        example, (first, *_) = rec.example(value.operand), values_in(value.operand)
        is_input = first in rec.entry.params and as_operand(first) == value.operand
        if is_input and value.weak and not first.length_of:
            return value.kind.cls(example), rec.inputs.source_of(first)
        if example is not None:
            value = value.kind.cls(rec.specialize(value.operand))
    if not is_constant(value):
        raise Unsupported("a cached function gives a mutable object for an argument from the data")
    return value, Known(value)


@primitive()
def _cache_clear(cached: SymCached) -> None:
    host_calls.call_for_effect(type(cached.real).cache_clear, (cached,), {})


@primitive()
def _cache_info(cached: SymCached) -> Any:
    into = Reconstructor()
    op = PythonCall(into.call(cache_counts, (cached,), {}), (INT,) * 3, ((),) * 3)
    hits, misses, size = (scalar(each, True) for each in current().emit(op, *into.operands))
    return memoisation.CacheInfo(hits, misses, cached.maxsize, size)


@dataclass(frozen=True, eq=False)
class _Thunk(SymbolicValue):
    """Code of the recorder's, for library code to call."""

    run: Callable[[], Any]

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.run()


class _LocalCached(Proxy):
    """One that recorded code has decorated. It has a cache of its own, and need not be pure."""

    what = "cached function"

    def __init__(self, maxsize: object, typed: object, function: object) -> None:
        self._cache = instantiate(memoisation.Cache, (function, maxsize, typed), {})

    def python_types(self) -> set[type]:
        return {_CACHED}

    def getattr(self, name: str) -> Any:
        is_known = name in ("cache_info", "cache_clear")
        return get_attribute(self._cache, name) if is_known else super().getattr(name)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return call(get_attribute(self._cache, "call"), *args, **kwargs)


@primitive(functools.lru_cache)
def _lru_cache(maxsize: Any = 128, typed: object = False) -> Any:
    if call(callable, maxsize):
        return _LocalCached(128, typed, maxsize)
    size = None if maxsize is None else call(max, scalar(integer(maxsize), True), 0)
    return Bound(_decorate, (size, bool(typed)))


@primitive()
def _decorate(maxsize: object, typed: bool, function: object) -> _LocalCached:
    return _LocalCached(maxsize, typed, function)


primitive(functools.cache)(functools.partial(_decorate, None, False))
