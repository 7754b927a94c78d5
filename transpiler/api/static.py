"""The decorators, and what a compiled function has besides its call: binding, pickling, stages."""

from __future__ import annotations

import functools
import inspect
import operator
import sys
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    Protocol,
    Self,
    TypeVar,
    overload,
)

from tostatic.runtime.boundary import BACKENDS
from tostatic.runtime.lazy import LazyModule
from ..calltime.generated import Args, Kwargs
from ..calltime.wrappers import NotToStatic, Wrapper, location_of
from ..rewrite import NoSource, rewritten_source
from ..rewrite.sent_source import RECEIVED, texts_to_send
from ..tiers.dispatch import Dispatcher
from ..tiers.fallback import Fallback
from ..tiers.inline_cache import P, R

if TYPE_CHECKING:
    from tostatic.program.program import Program
    from .. import passes, pipeline
    from ..explain import explanation
else:
    explanation = LazyModule("tostatic.transpiler.explain.explanation")
    passes = LazyModule("tostatic.transpiler.passes")
    pipeline = LazyModule("tostatic.transpiler.pipeline")

Rest = ParamSpec("Rest")
Owner = TypeVar("Owner")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class StaticFunction(Dispatcher[P, R]):
    """What `to_static` returns."""

    __text_signature__ = "(*args, **kwargs)"  # For `inspect`, where it does not follow wrappers.

    def __init__(
        self, function: Callable[P, R], full_graph: bool, backend: str, exact: bool = False
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        super().__init__(function, backend, Fallback(function, is_error=full_graph), exact)
        self.full_graph = full_graph
        self._received: list[str] = []  # The source texts that its pickle brought.

    @functools.cached_property
    def _exact_twin(self) -> StaticFunction[P, R]:
        return StaticFunction(self.__wrapped__, self.full_graph, self.backend, True)

    def _call_across_modes(self, args: Args, kwargs: Kwargs) -> R:
        """All that an exact function calls is exact, whether it is inlined or Python calls it."""
        if self.exact or type(self) is not StaticFunction:
            return super()._call_across_modes(args, kwargs)
        return self._exact_twin(*args, **kwargs)

    # For type checkers: a class method, a method on its class and on an instance, a static method.
    @overload
    def __get__(  # type: ignore[misc]
        self: Callable[Concatenate[type[Any], Rest], T], instance: object, owner: type | None = None
    ) -> _BoundFunction[Rest, T]: ...
    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: Callable[Concatenate[Owner, Rest], T], instance: Owner, owner: type | None = None
    ) -> _BoundFunction[Rest, T]: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> Self: ...
    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        bound = object.__new__(_BoundFunction)  # This is on the way of each call of a method.
        bound.__wrapped__ = MethodType(self, instance)
        return bound

    def __reduce__(self) -> Any:
        """Pickle by name if a module file holds it under its function's name; else by its parts."""
        name, module = getattr(self, "__qualname__", ""), sys.modules.get(self.__module__)
        found: Any = functools.reduce(lambda o, key: getattr(o, key, None), name.split("."), module)
        if found is self and hasattr(module, "__file__"):
            return name
        make = _unpickled if isinstance(self.__wrapped__, FunctionType) else StaticFunction
        return make, (self.__wrapped__, self.full_graph, self.backend, self.exact)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Add the function's source as the pickle's state, if the receiver may not find it."""
        reduced, is_local = self.__reduce__(), "<" in getattr(self, "__qualname__", "")
        texts = self._received or texts_to_send(location_of(inspect.unwrap(self)).file, is_local)
        return reduced if isinstance(reduced, str) or not texts else (*reduced, texts)

    def __setstate__(self, texts: list[str]) -> None:
        self._received = texts  # A scheduler pickles the function again, for a worker.
        RECEIVED.update(texts)

    @property
    def code(self) -> str:
        """The rewritten source."""
        function = inspect.unwrap(getattr(self.__wrapped__, "func", self.__wrapped__))
        function = function if hasattr(function, "__code__") else type(function).__call__
        try:
            return rewritten_source(function.__code__, function.__globals__)
        except NoSource as error:
            problem = f"the source cannot be read: {error}"
            raise self._error(problem, "define it in a file") from None

    def program(self, /, *args: P.args, **kwargs: P.kwargs) -> Program:
        """The program recorded for these arguments. Nothing is run."""
        return passes.optimize(
            pipeline.recorded_program(self.__wrapped__, args, kwargs, self.exact)
        )

    def explain(self, /, *args: P.args, **kwargs: P.kwargs) -> explanation.Explanation:
        """What becomes of each line for these arguments, and why. Nothing is run."""
        so_far = self._reasons, self.tier.shared, self.is_bypassed(args, kwargs)
        return explanation.Explanation(self.__wrapped__, args, kwargs, *so_far)


@functools.lru_cache(maxsize=64)
def _unpickled(
    function: FunctionType, full_graph: bool, backend: str, exact: bool = False
) -> StaticFunction[..., Any]:
    """The cache lets a worker that is sent a function with every task record it once."""
    return StaticFunction(function, full_graph, backend, exact)


class _Delegation(property):
    """A method that passes its call on to what the property gives, with no Python frame."""

    def __call__(self, instance: object, /, *args: object, **kwargs: object) -> Any:
        return self.__get__(instance)(*args, **kwargs)


class _BoundFunction(Wrapper, Generic[P, R]):
    """A compiled method, as found on an instance."""

    __wrapped__: MethodType

    def __init__(self, function: StaticFunction[..., R], instance: object) -> None:
        self.__wrapped__ = MethodType(function, instance)

    if TYPE_CHECKING:

        def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    else:
        __call__ = _Delegation(operator.attrgetter("__wrapped__"))

    def __getattr__(self, name: str) -> Any:
        found, instance = getattr(self.__wrapped__.__func__, name), self.__wrapped__.__self__
        return functools.partial(found, instance) if name in ("program", "explain") else found

    def __reduce__(self) -> Any:
        return _BoundFunction, (self.__wrapped__.__func__, self.__wrapped__.__self__)


def require_backend(backend: str) -> None:
    if backend not in BACKENDS:
        known = ", ".join(map(repr, BACKENDS))
        raise ValueError(f"backend must be one of {known}; not {backend!r}")


class _Decorator(Protocol):
    def __call__(self, fn: Callable[P, R], /) -> StaticFunction[P, R]: ...


@overload
def to_static(
    fn: Callable[P, R], *, full_graph: bool = ..., backend: str = ..., exact: bool = ...
) -> StaticFunction[P, R]: ...
@overload
def to_static(*, full_graph: bool = ..., backend: str = ..., exact: bool = ...) -> _Decorator: ...
def to_static(
    fn: Any = None, *, full_graph: bool = False, backend: str = "auto", exact: bool = False
) -> Any:
    """Compile a NumPy function, method, lambda or callable object, unmodified.

    What cannot be recorded runs as plain Python with one `FallbackWarning`, or raises
    `ConversionError` if `full_graph` is true. `backend` is "native", "reference", or "auto":
    native if there is a C compiler that works. With `exact`, results have NumPy's very bits.
    """
    require_backend(backend)
    decorate = functools.partial(to_static, full_graph=full_graph, backend=backend, exact=exact)
    if fn is None:
        return decorate
    if isinstance(fn, staticmethod | classmethod):
        return type(fn)(decorate(fn.__func__))
    if not callable(fn):
        raise TypeError(f"to_static takes a callable, not {type(fn).__name__}")
    if isinstance(fn, StaticFunction):
        fn, exact = fn.__wrapped__, exact or fn.exact
    return StaticFunction(fn, full_graph, backend, bool(exact))


@overload
def not_to_static(fn: F, *, returns: Any = ...) -> F: ...
@overload
def not_to_static(*, returns: Any = ...) -> Callable[[F], F]: ...
def not_to_static(fn: Any = None, *, returns: Any = ...) -> Any:
    """Keep `fn` as Python, to be called by the compiled program at run time.

    `returns` says what it gives, if that is used: None, a number's type such as `float` or
    `np.float32`, an example array of the right dtype and rank, or a tuple of those.
    """
    if fn is None:
        return functools.partial(not_to_static, returns=returns)
    return NotToStatic(fn, returns)
