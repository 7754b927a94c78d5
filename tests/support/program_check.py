"""Holds a random program against NumPy, and its gradients against finite differences."""

import linecache
import warnings
from collections import Counter
from functools import partial

import numpy as np

import tostatic
from oracle import assert_gradients
from outcome import assert_same_outcome, outcome
from program_writer import ARRAYS, generate, shrink

CALLS = 3


def loaded(source):
    """The function in `source`, with its text where `inspect` looks for it."""
    name, namespace = f"random_program_{abs(hash(source))}.py", {"__name__": "random_program"}
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    exec(compile(source, name, "exec"), namespace)
    return namespace["program"]


def without_signed_zeros(value):
    """`maximum` leaves the sign of zero open."""
    if np.asarray(value).dtype.kind != "f":
        return value
    return np.array(value + 0) if isinstance(value, np.ndarray) else value + 0


def observed(function, args):
    return {path: without_signed_zeros(v) for path, v in outcome(function, args).items()}


def is_tame(seen):
    """Whether rounding is too small to matter: no number has grown large."""
    numbers = (v for v in seen.values() if np.asarray(v).dtype.kind == "f")
    return all(np.all(np.abs(v) < 1e5) for v in numbers)


def check(program, backend):
    """Raises AssertionError at a difference; otherwise tells what was compared."""
    function, model = loaded(program.source()), loaded(program.source(copy_first=True))
    compiled, tally = tostatic.to_static(function, backend=backend), Counter(programs=1)
    for call in range(1 if program.smooth else CALLS):
        expected = observed(model, program.arguments(call))
        got = observed(compiled, program.arguments(call))
        if compiled.stats.fallbacks:
            return tally + Counter(fell_back=1)
        if not program.smooth or is_tame(expected):
            tally.update(calls=1, raising=expected["raised"] is not None)
            assert_same_outcome(got, expected, exact=not program.smooth)
    if program.smooth and is_tame(expected) and not expected["raised"]:
        make, argnums = partial(program.arguments, 0), tuple(range(len(ARRAYS)))
        with warnings.catch_warnings(action="ignore"):
            assert_gradients(model, make, argnums=argnums, backend=backend)
        tally.update(gradients=1)
    return tally + Counter(recorded=1)


def fault(program, backend):
    """The error that `check` ends in, if any."""
    try:
        check(program, backend)
    except SyntaxError:  # Shrinking has left a `break` outside its loop.
        return None
    except Exception as error:
        return error
    return None


def check_seed(seed, backend):
    """`check`, with the smallest program that still fails in the report of a failure."""
    program = generate(seed)
    try:
        return check(program, backend)
    except Exception as error:
        kind = type(error)
        small = shrink(program, lambda candidate: type(fault(candidate, backend)) is kind)
        error.add_note(f"seed {seed} shrinks to\n{small.source()}{fault(small, backend)}")
        raise
