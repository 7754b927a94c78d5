"""Every row of docs/support.md against NumPy: tiny in a loop, and large.

The calls are those that the tests make, so a function that gains a row is timed with no more work.
Both sides have one thread, and their times are processor times.
"""

import collections
import functools
import math
import runpy
import tempfile
import time
from pathlib import Path

import numpy as np

import support_table
import tostatic
from library_calls import EXACT, ROUNDED
from measure import numbers, verify
from numpy_calls import inputs, lines, parameters, single_calls
from other_calls import OTHER

THRESHOLD = 0.9
LARGE = {"small": 2_000, "full": 200_000}  # The elements in the largest operand or result.
LONGEST_CALL, ONE_TIMING = 0.01, 0.002  # In seconds.
INDICES = ("i", "far", "picks")  # These inputs grow in value with the axes that they index.
UFUNC_OPERANDS = [("v", "w"), ("reals",), ("reals / 3",), ("reals + 1",), ("i", "counts[0]")]
DTYPES = ["float64", "float32", "int64", "int32", "uint8", "bool", "complex128"]
LAYOUTS = {"fortran": np.asfortranarray, "strided": lambda a: np.repeat(a, 2, -1)[..., ::2]}

# The tests call these functions only with sizes that cannot grow.
GROWING = lines("""
np.amin(v), np.array(m), len(np.empty(len(v))), len(np.empty_like(m))
np.bartlett(k), np.blackman(k), np.kaiser(k, x), np.geomspace(x, 9, k), np.logspace(0, x, k)
np.diagflat(v), np.diag_indices_from(seven), np.mask_indices(k, np.triu), np.tril_indices(k)
np.triu_indices(k, 1), np.nanpercentile(holed, [5, 95], 0), np.roots(v), np.fft.rfftfreq(k, x)
np.linalg.matrix_power(four, 3), m.prod(1), np.broadcast_to(v, seven.shape)
""")

# The usual operations, which are also timed with each dtype and layout.
COMMON = lines("""
m.sum(), m.sum(0), m.sum(1), m.max(), m.max(0), m.max(1), m.argmax(), m.argmax(0), m.argmax(1)
m.mean(0), m.std(1), points.sum(0), points.sum(1), points.max(0), points.max(1), points.argmin(1)
points.argmin(0), t.sum(1), t.max(2), v.cumsum(), m.cumsum(0), m.cumsum(1), np.maximum.accumulate(v)
np.count_nonzero(m), np.nonzero(m), np.flatnonzero(v > 2), m + f, m * 2, m / 3, m // 3, m // k
m % 3, v // w, v % w, m > 2, m == f, abs(m), -m, np.sqrt(abs(m)), np.exp(m), np.minimum(v, w)
np.clip(m, 1, 3), np.round(m, 1), np.floor(m), np.sign(m), m.copy(), m.T.copy(), m.ravel()
m.astype(np.float32), m.astype(np.int64), m.astype(np.uint8), m.astype(bool), v[::-1].copy()
np.where(v > 2, v, w), v[i], m[i], m[:, i], m[i, i], v[v > 2], m[m[:, 0] > 2], np.take(m, i, 1)
np.take_along_axis(m, picks, 1), np.concatenate([m, m], 1), np.stack([v, w], 1), np.vstack([v, w])
np.roll(m, 1, 0), np.roll(m, 1, 1), np.pad(m, 1), np.tile(v, 3), np.repeat(v, 3), np.repeat(m, 2, 0)
np.diff(m), np.triu(m), np.outer(v, w), np.unique(v), np.median(v), np.median(m, 0)
np.percentile(v, 30), np.searchsorted(up, v), np.histogram(v, 20), np.array_equal(m, m)
np.isin(v, w), np.full_like(m, 1), np.linalg.norm(v), np.linalg.norm(m, axis=1)
""")

# Python may read the result in any iteration, so the call cannot be dropped. It may also write to
# the arguments, so the call cannot be hoisted.
LOOP = """\
def loop({parameters}iterations):
    for iteration in range(iterations):
        result = {call}
        if iteration == iterations - 1:
            deliver(result)
"""
delivered = []


@tostatic.not_to_static
def deliver(result):
    delivered[:] = [result]


def calls_by_row():
    """The calls that the tests make of each function. Those of a ufunc are made up."""
    calls = collections.defaultdict(list)
    for call in single_calls(GROWING + OTHER + EXACT + ROUNDED):
        calls[support_table.subject(call)].append(call)
    functions = support_table.public_functions()
    for name, ufunc in functions.items():
        if isinstance(ufunc, np.ufunc) and not ufunc.signature:
            calls[name] = [f"{name}({', '.join((o * 2)[: ufunc.nin])})" for o in UFUNC_OPERANDS]
    methods = sorted(name for name in calls if name.startswith("ndarray."))
    return {name: calls[name] for name in [*functions, *methods] if name in calls}


ROWS = calls_by_row()
VARIANTS = [f"{call}: {kind}" for call in single_calls(COMMON) for kind in [*DTYPES, *LAYOUTS]]


def enlarged(name, small, scale):
    """Random values like those of `small`, with every axis of 4 or more `scale` times as long."""
    if scale == 1 or np.ndim(small) == 0:
        return small
    rng = np.random.default_rng(list(name.encode()))
    shape = [n * scale if n >= 4 else n for n in small.shape]
    large = np.empty_like(small, shape=shape)
    large[...] = rng.choice(small.ravel(), shape) if small.size else 0
    if small.dtype.kind in "fc":
        large *= rng.uniform(0.8, 1, shape)
    elif name in INDICES:
        large[...] = large * scale + rng.integers(0, scale, shape)
    is_sorted = small.ndim == 1 and np.array_equal(small, np.sort(small))
    return np.sort(large) if is_sorted else large


def arguments(call, variant, scale):
    """A call that takes no array is enlarged through its integer."""
    values = inputs(variant if variant in DTYPES else "float64")
    small = {name: values[name] for name in parameters(call)}
    if "k" in small and not any(map(np.ndim, small.values())):
        small["k"] *= scale
    args = [enlarged(name, value, scale) for name, value in small.items()]
    return [LAYOUTS[variant](a) if variant in LAYOUTS and np.ndim(a) else a for a in args]


@functools.cache
def folder():
    return tempfile.TemporaryDirectory()


@functools.cache
def loop_of(call):
    """The rewriter reads source, so the function is in a real file."""
    path = Path(folder().name, f"loop{loop_of.cache_info().currsize}.py")
    names = "".join(f"{name}, " for name in parameters(call))
    path.write_text(LOOP.format(parameters=names, call=call), encoding="utf-8")
    return runpy.run_path(str(path), {"np": np, "deliver": deliver})["loop"]


def seconds(loop, args, iterations):
    start = time.process_time()
    loop(*args, iterations)
    return (time.process_time() - start) / iterations


def outcome(loop, args):
    loop(*args, 1)
    return delivered.pop(), args


def large_scale(call, variant, elements):
    """The scale and size at which the inputs are large, or the last that NumPy is quick with."""
    loop, found, scale = loop_of(call), (0, 0), 1
    while scale <= elements:
        try:
            # Tiny inputs that give a floating-point error, as in `np.log(-1)`, are not typical.
            with np.errstate(all="raise" if scale == 1 else "ignore"):
                args = arguments(call, variant, scale)
                took = seconds(loop, args, 1)
        except Exception:
            break
        size = max((a.size for a in numbers((delivered.pop(), args))), default=1)
        if size == found[1]:
            break
        found = scale, size
        if size >= elements or took > LONGEST_CALL:
            break
        scale *= 2 if 64 * size > elements or 64 * took > LONGEST_CALL else 4
    return found


def race(plain, compiled, make_arguments):
    """Verify, and give NumPy's seconds and the speed-up. The two take turns on equal arguments."""
    verify(outcome(compiled, make_arguments()), outcome(plain, make_arguments()))
    args = make_arguments()
    iterations = math.ceil(ONE_TIMING / min(seconds(plain, args, n) for n in (1, 2)))
    iterations = math.ceil(ONE_TIMING / seconds(plain, args, iterations))
    times = [[seconds(loop, args, iterations) for loop in (plain, compiled)] for _ in range(5)]
    theirs, ours = np.min(times, axis=0).tolist()
    return theirs, theirs / ours


def steady_race(plain, compiled, make_arguments):
    """A loss may be due to where the arrays happen to lie. It is then the median of five races."""
    races = [race(plain, compiled, make_arguments)]
    if races[0][1] < THRESHOLD:
        races += [race(plain, compiled, make_arguments) for _ in range(4)]
    return sorted(races, key=lambda each: each[1])[len(races) // 2]


def timings(call, variant, scale, size):
    """Nothing is timed if NumPy rejects the call, and only the tiny form if it cannot grow."""
    plain, row, slow = loop_of(call), {}, []
    compiled = tostatic.to_static(plain, backend="native")
    for form, each in [("tiny", 1), ("large", scale)][:scale]:
        make_arguments = functools.partial(arguments, call, variant, each)
        took, gain = steady_race(plain, compiled, make_arguments)
        row |= {f"NumPy, {form} (us)": took * 1e6, f"{form} (x)": gain}
        slow += [form] * (gain < THRESHOLD)
    return row | {"elements": f"{size:,}", f"below {THRESHOLD}x": ", ".join(slow)}


def row(name, size):
    """Time the first of the function's calls that can be made large, or else the largest."""
    best = (-1, -1), ""
    for call in ROWS[name]:
        found = large_scale(call, "float64", LARGE[size])
        best = max(best, (found, call), key=lambda each: each[0][1])
        if found[0] >= 16:
            break
    return {"call": f"`{best[1]}`"} | timings(best[1], "float64", *best[0])


def variant(item, size):
    call, _, kind = item.rpartition(": ")
    return timings(call, kind, *large_scale(call, kind, LARGE[size]))
