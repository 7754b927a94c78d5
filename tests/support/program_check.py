"""Holds generated programs against NumPy, and their derivatives against dual numbers."""

import contextlib
import itertools
import linecache
import warnings
from collections import Counter
from dataclasses import replace
from functools import cache, partial

import numpy as np

import chain_writer
import dual
import handler_writer
import hostile_writer
import program_writer
import rounding_writer
import tostatic
from batching import Batch
from eagerness import compiling_everything
from outcome import assert_same_outcome, outcome
from state import leaves


def exactly(generate, seed):
    """Every other one is a smooth program, as only those have steps that round."""
    return replace(generate(seed, smooth=bool(seed % 2)), exact=True)


KINDS = {
    "programs": program_writer.generate,
    "chains": chain_writer.generate,
    "handlers": handler_writer.generate,
    "handler-gradients": partial(handler_writer.generate, smooth=True),
    "hostile": hostile_writer.generate,
    "rounding": rounding_writer.generate,
    "exact-programs": partial(exactly, program_writer.generate),
    "exact-chains": partial(exactly, chain_writer.generate),
    "program-gradients": partial(program_writer.generate, smooth=True),
    "chain-gradients": partial(chain_writer.generate, smooth=True),
}
LOSS = """

def loss(weights, *args):
    results, total = program(*args), 0.0
    for k in range(len(results)):
        total = total + np.sum(weights[k] * results[k])
    return total
"""


def loaded(source):
    """The function in `source`, with its text where `inspect` looks for it."""
    name, namespace = f"random_program_{abs(hash(source))}.py", {"__name__": "random_program"}
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    exec(compile(source, name, "exec"), namespace)
    return namespace["program"]


def without_signed_zeros(value):
    """`maximum` leaves the sign of zero open."""
    if np.asarray(value).dtype.kind not in "fc":
        return value
    return np.array(value + 0) if isinstance(value, np.ndarray) else value + 0


def arguments(function, program, call, **options):
    """Those of one call. The function gets the globals that go with them."""
    args, outside = program.inputs(call, **options)
    function.__globals__.update(outside)
    return args


class Values:
    """Compares all that a caller sees of a program, bit for bit."""

    def __init__(self, program):
        self.program, self.function = program, loaded(program.source())
        self.model = loaded(program.source(copy_first=True))
        self.compiled = tostatic.to_static(
            self.function, backend="native", full_graph=program.full_graph, exact=program.exact
        )
        self.expected = cache(partial(self.observed, self.model, self.model))

    def observed(self, callee, plain, call):
        args, outside = self.program.inputs(call)
        plain.__globals__["itself"] = callee
        plain.__globals__.update(outside)
        seen = outcome(callee, args) | leaves(outside, "globals")
        return {path: without_signed_zeros(value) for path, value in seen.items()}

    def check(self, call):
        """Raises at a difference; otherwise tells what kind of call it was."""
        expected = self.expected(call)
        fallbacks = self.compiled.stats.fallbacks
        self.judge(self.observed(self.compiled, self.function, call), call)
        if self.compiled.stats.fallbacks > fallbacks:
            return "fell back"
        return "raised" if expected["raised"] else "returned"

    def judge(self, got, call):
        assert_same_outcome(got, self.expected(call))


class HostileValues(Values):
    """Seven programs in eight have all their regions compiled, however little they save."""

    def check(self, call):
        with compiling_everything() if self.program.seed % 8 else contextlib.nullcontext():
            return super().check(call)

    def judge(self, got, call):
        """A write that Python ran has NumPy's own result, which may not be that on copies."""
        try:
            super().judge(got, call)
        except AssertionError:
            assert_same_outcome(got, self.observed(self.function, self.function, call))


class Derivatives:
    """Compares the slope of a weighted sum of the results, along a random line."""

    def __init__(self, program):
        self.program, self.function = program, loaded(program.source() + LOSS)
        self.model, self.on_duals = (loaded(program.source(copy_first=True)) for _ in range(2))
        self.on_duals.__globals__.update(dual.NAMES)
        self.slopes = (self.by_grad, self.by_vjp, self.by_grad, self.by_jvp)[program.seed % 4]

    def by_grad(self, args, lines, weights):
        argnums = tuple(1 + k for k in self.program.varied)
        gradients = tostatic.grad(self.function.__globals__["loss"], argnums)(weights, *args)
        return map(np.multiply, gradients, lines)

    def by_vjp(self, args, lines, weights):
        _, pullback = tostatic.vjp(self.function, *args, argnums=self.program.varied)
        return map(np.multiply, pullback(weights), lines)

    def by_jvp(self, args, lines, weights):
        tangents = (*lines, *[None] * (len(args) - len(lines)))
        return map(np.multiply, tostatic.jvp(self.function, args, tangents)[1], weights)

    def exact(self, call, expected):
        """The line, and each result's slope along it. Memory that inputs share is held still."""
        rng = np.random.default_rng([self.program.seed, call, 1])

        def lift(values):
            return dual.paired(values, rng.standard_normal(values.shape))

        args, outside = self.program.inputs(call, lift)
        self.on_duals.__globals__.update(outside)
        varied = [args[k] for k in self.program.varied]
        others = [v for v in leaves(outside, "").values() if isinstance(v, np.ndarray)]
        pairs = itertools.combinations(varied + others, 2)
        for array in [*others, *(a for pair in pairs if np.may_share_memory(*pair) for a in pair)]:
            array[...] = dual.paired(dual.values(array), 0.0)
        lines, results = [*map(dual.slopes, varied)], self.on_duals(*args)
        if not all(map(np.allclose, map(dual.values, results), expected)):
            raise dual.NoVerdict  # Arrays of objects have taken another path than those of floats.
        return lines, [*map(dual.slopes, results)]

    def check(self, call):
        try:
            expected = self.model(*arguments(self.model, self.program, call))
        except (IndexError, ValueError):
            return "not judged"
        try:
            lines, slopes = self.exact(call, expected)
        except dual.NoVerdict:
            return "not judged"
        rng = np.random.default_rng(0)
        weights = tuple(rng.uniform(0.5, 1.5, np.shape(each))[()] for each in expected)
        try:
            got = [*self.slopes(arguments(self.function, self.program, call), lines, weights)]
        except tostatic.ConversionError:
            return "refused"
        wanted = [*map(np.multiply, slopes, weights)]
        have, want = (sum(map(np.sum, terms)) for terms in (got, wanted))
        scale = 1 + sum(np.abs(term).sum() for term in wanted)
        assert abs(have - want) <= 1e-9 * scale, f"slope {have!r}, dual numbers {want!r}"
        return "differentiated"


def trial_of(program):
    if isinstance(program, hostile_writer.Hostile):
        return HostileValues(program)
    return (Derivatives if program.smooth and not program.exact else Values)(program)


def check_together(programs):
    """Run programs on the reference back end, and then natively from one compilation.

    Gives the first error of each one that fails, and the native calls of the others by kind.
    """
    batch, errors = Batch(), {}
    trials = [*map(trial_of, programs)]

    def check_all(backend):
        tallies = {}
        for trial in (trial for trial in trials if trial.program not in errors):
            program, runs, tally = trial.program, batch.native_runs, Counter()
            try:
                for call in range(program.calls):  # A region may be entered again in any call.
                    batch.now = 0 if isinstance(trial, HostileValues) else call
                    tally[f"calls {trial.check(call)}"] += 1
            except Exception as error:
                error.add_note(f"seed {program.seed}, call {call}, {backend} back end")
                errors[program] = error
            else:
                tallies[program] = tally + Counter({"programs native": batch.native_runs > runs})
        return tallies

    with warnings.catch_warnings(action="ignore"):
        with batch.collecting():
            check_all("reference")
        batch.build()
        return errors, check_all("native")


def tally_seeds(kind, seeds):
    """The errors by seed, and counts of the other programs and of their calls."""
    errors, tallies = check_together([*map(KINDS[kind], seeds)])
    counts = sum(tallies.values(), Counter({"programs held": len(tallies)}))
    return {program.seed: error for program, error in errors.items()}, counts


def fault(program):
    """The error that checking a program ends in, if any."""
    try:
        return check_together([program])[0].get(program)
    except SyntaxError:  # Shrinking has left a `break` outside its loop.
        return None


def check_seeds(kind, seeds):
    """The counts; or the first error, with the smallest program that still shows it."""
    errors, counts = tally_seeds(kind, seeds)
    if not errors:
        return counts
    seed, error = min(errors.items())
    small = program_writer.shrink(KINDS[kind](seed), lambda part: type(fault(part)) is type(error))
    error.add_note(f"It shrinks to\n{small.source()}{fault(small)}")
    raise error
