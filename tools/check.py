"""Differential testing of a compiled function: against Python, finite differences and files."""

import contextlib
import io
import itertools
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tostatic.transpiler.api.static import to_static
from tostatic.transpiler.autodiff.frontend.api import vjp
from tostatic.transpiler.explain.page import duration
from tostatic.transpiler.quiet import quietly
from tostatic.transpiler.saved.arguments import parameter_names
from .outputs import flattened, write_arrays
from .targets import Arrays, Target, read_arrays

_TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-9}  # By the bytes of a real number.
_TIMING_SECONDS = 0.3


class Finding(NamedTuple):
    ok: bool
    text: str

    def __str__(self) -> str:
        return f"{'ok  ' if self.ok else 'FAIL'}  {self.text}"


@contextlib.contextmanager
def _plain_python() -> Iterator[None]:
    """Callees that are decorated stay plain too, as long as they have not been compiled yet."""
    before = os.environ.get("TOSTATIC_DISABLE")
    os.environ["TOSTATIC_DISABLE"] = "1"
    try:
        with quietly():
            yield
    finally:
        os.environ.pop("TOSTATIC_DISABLE")
        os.environ.update({} if before is None else {"TOSTATIC_DISABLE": before})


def _observed(function: Callable[..., Any], target: Target) -> Arrays:
    """The result, the arguments afterwards, and the printed text."""
    args = target.make_args()
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        found = flattened(function(*args), "result")
    for name, arg in zip(parameter_names(target.function, len(args)), args, strict=True):
        found |= flattened(arg, name)
    return found | ({"printed text": np.array(printed.getvalue())} if printed.getvalue() else {})


def _fastest(function: Callable[..., Any], target: Target, least_calls: int = 1) -> float:
    times, end = list[float](), time.perf_counter() + _TIMING_SECONDS
    with contextlib.redirect_stdout(io.StringIO()):
        while len(times) < least_calls or time.perf_counter() < end:
            args, start = target.make_args(), time.perf_counter()
            function(*args)
            times.append(time.perf_counter() - start)
    return min(times)


@dataclass
class Checker:
    """`find` runs the user's file anew, so that neither side sees state that the other has left."""

    find: Callable[[], Target]
    tolerance: float | None = None
    exact: bool = False  # Compile with `exact=True`, and compare bits.

    def findings(self, gradients: bool, golden: Path | None, update: bool) -> Iterator[Finding]:
        with _plain_python():
            plain = self.find()
            expected = _observed(plain.function, plain)
            plain_seconds = _fastest(plain.function, plain)
        target = self.find()
        compiled = to_static(target.function, full_graph=True, backend="native", exact=self.exact)
        start = time.perf_counter()
        found = _observed(compiled, target)
        first = time.perf_counter() - start
        seconds = _fastest(compiled, target, 3)  # The third call of all may stop to optimise it.
        yield from self._compared(found, expected, "plain Python")
        speed = f"plain {duration(plain_seconds)}, compiled {duration(seconds)}"
        gain = plain_seconds / seconds
        yield Finding(True, f"speed-up {gain:.1f}x: {speed}, first call {duration(first)}")
        if gradients:
            yield from _gradients(compiled, plain)
        if golden:
            path = golden / f"{target.name}.npz"
            if update:
                write_arrays(path, expected)
                yield Finding(True, f"wrote {path}")
            elif path.exists():
                yield from self._compared(found, read_arrays(path), str(path))
            else:
                yield Finding(False, f"{path} does not exist; write it with --update")

    def _compared(self, found: Arrays, expected: Arrays, source: str) -> Iterator[Finding]:
        problems = {
            name: self._difference(found.get(name), expected.get(name))
            for name in {**expected, **found}
        }
        for name, problem in problems.items():
            if problem:
                yield Finding(False, f"`{name}` differs from {source}: {problem}")
        if not any(problems.values()):
            how = ", bit for bit" * self.exact
            yield Finding(True, f"the result and the arguments agree with {source}{how}")

    def _difference(self, have: NDArray[Any] | None, want: NDArray[Any] | None) -> str | None:
        if have is None or want is None:
            return "it is missing" if have is None else "it is new"
        if want.dtype.kind == "U" and have.dtype.kind == "U":
            return None if have == want else f"{str(have)!r:.60}, not {str(want)!r:.60}"
        if (have.dtype, have.shape) != (want.dtype, want.shape):
            return f"{have.dtype}{list(have.shape)}, not {want.dtype}{list(want.shape)}"
        wrong = have != want
        if want.dtype.kind in "fc" and self.exact:
            wrong = _differ_in_bits(have.real, want.real) | _differ_in_bits(have.imag, want.imag)
        elif want.dtype.kind in "fc":
            default = _TOLERANCES.get(want.real.itemsize, 0)
            tolerance = default if self.tolerance is None else self.tolerance
            scale = float(np.abs(want[np.isfinite(want)]).max(initial=0))
            wrong = ~np.isclose(have, want, 0, tolerance * scale, equal_nan=True)
        if not wrong.any():
            return None
        at = tuple(np.argwhere(wrong)[0].tolist())
        where = f" at {list(at)} ({wrong.sum()} of {wrong.size} elements)" if at else ""
        return f"{have[at]}, not {want[at]}{where}"


def _differ_in_bits(have: NDArray[Any], want: NDArray[Any]) -> Any:
    """All NaNs count as equal, since NumPy leaves their payloads open."""
    same = (have == want) & (np.signbit(have) == np.signbit(want))
    return ~(same | (np.isnan(have) & np.isnan(want)))


def _gradients(compiled: Callable[..., Any], plain: Target) -> Iterator[Finding]:
    """Check the slope of a randomly weighted sum of the results, along random directions."""
    rng, args = np.random.default_rng(0), plain.make_args()
    names = parameter_names(plain.function, len(args))
    floats = [k for k, arg in enumerate(args) if _is_float(arg)]
    if not floats:
        yield Finding(False, "no argument is a float or an array of floats")
        return
    with contextlib.redirect_stdout(io.StringIO()):
        result, pullback = vjp(compiled, *args, argnums=tuple(floats))
        weights = _weights(result, rng)
        gradients = pullback(weights)
    for k, gradient in zip(floats, gradients, strict=True):
        direction = rng.standard_normal(np.shape(args[k])) * (np.abs(args[k]).max(initial=0) or 1)
        precision = float(np.finfo(np.asarray(args[k]).dtype).eps) ** (1 / 3)
        slope, doubt = _finite_difference(plain, k, direction, flattened(weights, ""), precision)
        have = float(np.sum(gradient * direction))
        ok = abs(have - slope) <= precision * abs(slope) + 3 * doubt + 1e-12
        slopes = f"slope {have:.5g}, finite difference {slope:.5g}"
        yield Finding(ok, f"gradient by `{names[k]}`: {slopes}")


def _is_float(value: object) -> bool:
    is_numeric = isinstance(value, float | np.ndarray | np.generic)
    return is_numeric and np.asarray(value).dtype.kind == "f"


def _weights(result: Any, rng: np.random.Generator) -> Any:
    if isinstance(result, tuple | list):
        return (list if isinstance(result, list) else tuple)(_weights(r, rng) for r in result)
    if isinstance(result, dict):
        return {key: _weights(item, rng) for key, item in result.items()}
    return rng.uniform(0.5, 1.5, np.shape(result))[()] if _is_float(result) else None


def _finite_difference(
    plain: Target, position: int, direction: Any, weights: Arrays, precision: float
) -> tuple[float, float]:
    """The slope at the step size where it changes least, and by how much it changes there."""

    def shifted(step: float) -> float:
        args = list(plain.make_args())
        if isinstance(args[position], np.ndarray):
            args[position] += step * direction
        else:
            args[position] = type(args[position])(args[position] + step * direction)
        with _plain_python(), contextlib.redirect_stdout(io.StringIO()):
            found = flattened(plain.function(*args), "")
        return sum(float(np.sum(w * found[k])) for k, w in weights.items() if w.dtype.kind == "f")

    steps = [precision * factor for factor in (10, 1, 0.1, 0.01)]
    slopes = [(shifted(step) - shifted(-step)) / (2 * step) for step in steps]
    doubt, slope = min((abs(a - b), a) for a, b in itertools.pairwise(slopes))
    return slope, doubt
