"""Everyday Python, recorded whole: each function is held against its plain run."""

import abc
import bisect
import cmath
import collections
import copy
import dataclasses
import enum
import functools
import heapq
import itertools
import math
import operator
import random
import sys
import time
import types
import typing
from math import sqrt

import numpy as np
import pytest

from oracle import assert_same

PROGRAMS = []
COUNTER = 0
LOG = []
SETTINGS = types.SimpleNamespace(gain=2.0, table=np.arange(3.0))


def program(*calls):
    def register(function):
        PROGRAMS.append(pytest.param(function, calls or (ramp,), id=function.__name__))
        return function

    return register


def ramp():
    return (np.array([3.0, -1.0, 4.0, -1.5, 5.0, 9.0, -2.0]),)


def other_ramp():
    return (np.array([-2.0, -7.0, 1.0, 8.0, 2.5, 8.0]),)


def grid():
    return (np.arange(30.0).reshape(5, 6) - 11,)


class Mode(enum.Enum):
    FAST = 1
    SLOW = 2


class Point(typing.NamedTuple):
    x: float
    y: float = 1.0

    @property
    def norm(self):
        return math.hypot(self.x, self.y)

    def scaled(self, k):
        return Point(self.x * k, self.y * k)


@dataclasses.dataclass(frozen=True)
class Options:
    rate: float = 0.5
    steps: int = 3
    mode: Mode = Mode.FAST


@dataclasses.dataclass
class State:
    u: np.ndarray
    t: float = 0.0
    trace: list = dataclasses.field(default_factory=list)

    def __post_init__(self):
        self.size = len(self.u)


class Vector:
    __slots__ = ("x", "y")

    def __init__(self, x, y):
        self.x, self.y = x, y

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __rmul__(self, k):
        return Vector(k * self.x, k * self.y)

    def __len__(self):
        return 2

    def __getitem__(self, k):
        return (self.x, self.y)[k]

    def __iter__(self):
        yield self.x
        yield self.y


class Solver(abc.ABC):
    damping = 0.9

    def __init__(self, u):
        self.__u = u
        self.history = None

    @property
    def u(self):
        return self.__u

    @u.setter
    def u(self, value):
        self.__u = value

    @abc.abstractmethod
    def step(self): ...

    @staticmethod
    def clamp(u):
        return np.minimum(u, 4.0)

    @classmethod
    def like(cls, u):
        return cls(u.copy())

    def fit(self, n):
        self.history = []
        for _ in range(n):
            self.step()
            self.history.append(float(self.u.sum()))
        return self


class Damped(Solver):
    def __init__(self, u):
        super().__init__(u)
        self.count = 0

    def step(self):
        self.u = self.clamp(self.u * self.damping)
        self.count += 1


class Diverged(RuntimeError):
    def __init__(self, step, value):
        super().__init__(f"diverged at {step}")
        self.value = value


def doubled(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2 * function(*args, **kwargs)

    return wrapper


@doubled
def shifted(x, *offsets, scale=1.0, **more):
    for offset in offsets:
        x = x + offset
    bias = more.pop("bias", 0)
    return x * scale + bias + len(dict(**more))


def windows(x, size):
    for start in range(len(x) - size + 1):
        if x[start] > 8:
            return
        yield x[start : start + size]


def both_ends(x):
    yield from windows(x, 2)
    yield x[-2:]


def tree_sum(x):
    if len(x) <= 2:
        return x.sum()
    half = len(x) // 2
    return tree_sum(x[:half]) + tree_sum(x[half:])


@program(ramp, other_ramp)
def comparisons_chain_and_short_circuit(x):
    count = 0
    for i, v in enumerate(x):
        if -2 < v <= 4 and not (i == 2 or i in (0, 5)) or v is None:
            count += 1
    return count, x[0] if x[1] > 0 else x[2], x.shape == (7,), x.shape[0] in [6, 8]


@program(ramp, other_ramp)
def while_else_with_walrus(x):
    i = 0
    while (i := i + 1) < len(x):
        if x[i] > 8.5:
            break
    else:
        i = -1
    return i


@program(grid)
def index_iterators(x):
    total = 0.0
    for index in np.ndindex(*x.shape):
        x[index] += index[0] * index[1]
    for (i, j), v in np.ndenumerate(x):
        total += v * (i - j)
    for v in x.flat:
        total -= v
    for i, j in itertools.combinations(range(len(x)), 2):
        total += x[i, j]
    return total


@program(ramp, other_ramp)
def comprehensions(x):
    squares = [v * v for v in x if v > 0]
    pairs = [(i, j) for i in range(len(x)) for j in range(i) if x[i] < x[j]]
    by_name = {name: x[k] for k, name in enumerate("abc")}
    table = np.array([[a * b for b in x[:5]] for a in x])
    return squares, pairs, by_name, table, sum(v for v in x), {1, 2} == {k for k in (1, 2)}


@program(ramp, other_ramp)
def builtins_over_iterables(x):
    items = list(x)
    return (
        min(x),
        max(items, key=abs),
        max((v for v in x if v > 100), default=None),
        any(v > 8.5 for v in x),
        all(x > -5),
        next((i for i, v in enumerate(x) if v > 4), -1),
        sorted(items, reverse=True),
        sorted(range(len(x)), key=lambda i: x[i]),
        list(map(float, filter(lambda v: v < 0, x))),
        functools.reduce(operator.mul, x, 1.0),
        list(zip(x[::2], reversed(x))),
    )


@program(ramp, other_ramp)
def list_methods(x):
    stack = []
    for v in x:
        while stack and stack[-1] < v:
            stack.pop()
        stack.append(v)
    stack.extend(x[:2])
    stack += [x[0]]
    stack.insert(1, x[3])
    stack.reverse()
    stack[0] = stack[-1]
    del stack[1]
    counts = [0] * len(x)
    for i in range(len(x)):
        counts[i % 3] += 1
    return stack, stack[1:-1], stack.count(x[0]), x[3] in stack, counts, counts + [1], len(stack)


@program(ramp)
def unpacking_and_stars(x):
    first, *middle, last = x[:4] * 2, x[1], x[2], x[3]
    (a, b), c = x[:2], 3
    u, v, w, z = first
    return shifted(x, *middle, last, scale=a, **{"bias": b + c}), (*middle, u + v + w + z)


@program(ramp, other_ramp)
def generators_interleave(x):
    out = []
    for k, pair in enumerate(both_ends(x)):
        pair[1] += 0.5 * pair[0]
        out.append(k * pair.sum())
        if k == 4:
            break
    return np.array(out)


@program(ramp, other_ramp)
def recursion_on_sizes(x):
    return tree_sum(x)


@program(ramp)
def closures_and_partials(x):
    def counter():
        calls = 0

        def bump(by=1):
            nonlocal calls
            calls += by
            return calls

        return bump

    bump, scale = counter(), functools.partial(np.multiply, 3)
    for v in x:
        if v > 0:
            bump(2)
        bump()
    transform = (lambda y: y + 1) if x[0] > 0 else np.negative
    return bump(0), transform(scale(x))


@program(ramp)
def named_tuples(x):
    p = Point(x[0])
    for v in x:
        p = p.scaled(0.5)._replace(y=p.y + v)
    return p, p.norm, p._asdict()["x"], p._fields


@program(
    lambda: (State(*ramp()), Options()), lambda: (State(*other_ramp()), Options(0.1, 5, Mode.SLOW))
)
def dataclasses_read_and_written(state, options):
    for _ in range(options.steps):
        state.u *= options.rate if options.mode is Mode.FAST else options.mode.value
        state.t += 0.1
        state.trace.append((state.t, state.u[0]))
    fresh = State(state.u + 1)
    for _ in range(options.steps):
        fresh = dataclasses.replace(fresh, t=fresh.t + 1)
    return fresh, dataclasses.replace(options, steps=1).steps


@program(ramp)
def operators_of_classes(x):
    v = Vector(0.0, 1.0)
    for k in x:
        v = v + float(k) * Vector(v.y, -v.x)
    a, b = v
    return a, b, v[1], len(v), isinstance(v, Vector), type(v).__name__


@program(lambda: (Damped(*ramp()), 4), lambda: (Damped(*ramp()), 0))
def methods_properties_and_inheritance(solver, n):
    twin = solver.like(solver.u).fit(2)
    return solver.fit(n) is solver, twin.history, hasattr(twin, "nope"), getattr(twin, "nope", 3)


@program(lambda: ({"u": np.ones(5), "old": 3, "n": 2}, [np.ones(5), np.zeros(6)]))
def outside_containers_change(table, arrays):
    table["n"] += 1
    table.setdefault("log", []).append(table["u"].sum())
    table["u"] = table["u"] * table.pop("old")
    arrays[0], arrays[1] = arrays[1], arrays[0] + 1
    arrays.append(table["u"])
    return list(table), "n" in table, arrays[-1] is table["u"]


def reset_globals():
    global COUNTER
    COUNTER, LOG[:], SETTINGS.gain = 0, [], 2.0
    return ramp()


@program(reset_globals)
def globals_are_stored_even_on_errors(x):
    global COUNTER
    for v in x:
        COUNTER += 1
        SETTINGS.gain *= 2
        LOG.append(v)
        if v > 8:
            raise Diverged(COUNTER, v)


@program(ramp)
def printing(x):
    for i, v in enumerate(x[:3]):
        print(f"{i:>3} {v:8.3f} {v!r} {x[:2]}", "%5.1f%%" % v, "{:e}".format(v), sep="|")
        x[0] += 1
    pattern = "%r %d"
    text = "sum " + str(x.sum()) + pattern % (x[1], x[2])
    x[:] = 0
    print(text, x.shape, round(float(x[0]) + 0.256, 2), [x[0], 1], end="!\n", file=sys.stdout)


@program(*[lambda a=a, b=b: (a, b) for a, b in [(7, 2), (-7, 3), (2.5, -1.5), (3, 0), (True, 4)]])
def python_numbers(a, b):
    return (
        a + b,
        a * b,
        -a,
        abs(b),
        a // b,
        a % b,
        a / b,
        divmod(a, b),
        a**2,
        a < b,
        round(a),
        int(b),
    )


@program(lambda: (40, 6), lambda: (3, 0), lambda: (-9, 2))
def python_bits(a, b):
    return (
        a << b,
        a >> b,
        a & b,
        a | b,
        a ^ b,
        ~a,
        a**b,
        pow(a, b, 7),
        math.gcd(a, b),
        a.bit_length(),
    )


@program(*[lambda v=v: (v,) for v in (0.3, 2.0, -1.0, 0.0, 800.0, math.inf)])
def math_raises_as_python_does(v):
    return (
        math.exp(v),
        sqrt(v),
        math.log(v),
        math.log(v, 3),
        math.floor(v),
        math.erf(v),
        math.atan2(v, 1),
    )


@program(lambda: (1 + 2j, 0.5))
def complex_numbers(z, t):
    w = cmath.exp(1j * t) * z / complex(t, 2) + z**2
    return w.real, w.conjugate(), abs(w), cmath.phase(w), cmath.polar(w)


@program(lambda: (np.random.default_rng(1), 7), lambda: (np.random.default_rng(2), 9))
def random_streams(rng, n):
    x = rng.normal(size=(n, 2)) + rng.uniform(-1, 1)
    for i in range(n):
        if rng.random() < 0.5:
            x[i] *= rng.integers(1, 5)
    rng.shuffle(x)
    np.random.seed(n)
    return x, rng.choice(n, 3, replace=False), np.random.rand(n), np.random.randint(n)


@program(ramp, other_ramp)
def optional_values(x):
    best, where, previous = None, None, None
    for i in range(len(x)):
        if previous is not None:
            x[i] += 0.1 * previous[0]
        if x[i] > 8.5 and (best is None or x[i] > best):
            best, where = x[i], i
        previous = x[i : i + 1].copy()
    status = "none" if best is None else "found"
    return best, where, status, status == "found"


@program(ramp, lambda: (np.zeros(0),))
def sums_keep_their_plain_types(x):
    total = 0
    for v in x:
        total += v
    return total, np.array([sum(v for v in x[:k]) for k in range(len(x) + 1)]), np.array([total])


@program(ramp, other_ramp, lambda: (-np.ones(6),))
def a_number_that_changes_type_gives_arrays_their_plain_dtypes(x):
    rate, count, single = 0.1, 0, x.astype(np.float32)
    for v in x:
        if v > 0:
            rate, count = rate * np.exp(-v), count + v
    return rate, 2 * rate, single * rate, np.where(x > 0, single, rate), np.arange(3) * count


@program(grid)
def layouts_and_strided_windows(x):
    rows, columns = x.strides
    windows = np.lib.stride_tricks.as_strided(x, (len(x) - 1, 2, 3), (rows, rows, 2 * columns))
    return windows.sum(axis=1), x.flags.c_contiguous, x.T.flags.c_contiguous, x.T.strides


@program(ramp)
def more_itertools(x):
    pairs = [a - b for a, b in itertools.permutations(x[:5], 2)]
    return pairs, list(itertools.islice(itertools.accumulate(x), 4)), [*itertools.repeat(1, 2)]


@program(grid)
def loops_over_axes_unroll(x):
    out = np.zeros_like(x)
    for axis in range(x.ndim):
        key = [slice(None)] * x.ndim
        key[axis] = slice(1, None)
        out[tuple(key)] += np.diff(x, axis=axis)
    return out


@program(ramp)
def types_and_conversions(x):
    import math as m

    y = copy.copy(x)
    z = copy.deepcopy(x)
    assert isinstance(x, np.ndarray) and x.dtype == np.float64 and x.ndim == 1, "bad input"
    flags = (
        np.isscalar(x[0]),
        isinstance(x[0], float),
        callable(len),
        np.issubdtype(x.dtype, np.floating),
    )
    return y, z, flags, x.tolist(), x[0].item(), np.float32(x[1]), x.dtype.type(m.pi), bool(x[0])


@program(ramp)
def tables_of_lists(x):
    n = len(x)
    best = [[0.0] * (n + 1) for _ in range(n + 1)]
    for i in range(1, n + 1):
        for j in range(1, n + 1):
            best[i][j] = max(best[i - 1][j], best[i][j - 1]) + float(x[i - 1] * x[j - 1])
    return best[n][n], best[2]


@program(ramp)
def silenced_errors(x):
    with np.errstate(all="ignore"):
        return x / 0, np.emath.log(x * x * 0)


def labels():
    return (np.random.default_rng(0).integers(-9, 30, 90),)


@program(labels, lambda: (np.arange(0),))
def deques(x):
    queue, recent, seen = collections.deque(), collections.deque([0], maxlen=4), []
    for v in x:
        recent.appendleft(v) if v % 3 else recent.append(v)
        queue.appendleft(v) if v < 0 else queue.append(v)
        if v > 15:
            seen.append(queue.popleft() if v % 4 else queue.pop())
        seen.append(recent[0] - recent[-1])
    return list(queue), list(reversed(recent)), np.mean(recent), seen, 3 in queue, queue[0]


@program(labels)
def dicts_with_keys_from_the_data(x):
    last, counts = {x[0]: -1}, collections.defaultdict(int)
    for k, v in enumerate(x):
        counts[v % 3, v > 4] += 1
        if last.get(v, 0) % 2:
            del last[v]
        else:
            last[v] = k
    return last, list(last), list(counts.items()), isinstance(last, dict), 2.0 in last


@program(labels)
def sets_of_data(x):
    seen = set()
    for v in x:
        seen.discard(v - 1)
        seen.add(v)
    return sorted(seen), len(set(x / 2)), x[0] in {x[1], x[0]}


MOVES = {0: (1, 0), 1: (0, -1), 2: (2, 2)}


@program(labels)
def an_outside_dict_as_a_table(x):
    return [MOVES[v % 3][0] + MOVES.get(v, (0, 7))[1] for v in x]


@program(lambda: (np.arange(40.0), 40), lambda: (np.arange(40.0), 0))
def keys_that_the_first_pass_adds(x, steps):
    log, mean = collections.defaultdict(list), dict.fromkeys("c", 0.0)
    for k in range(steps):
        for name in "ba":
            log[name].append(x[k])
            mean[name] = 0.9 * mean.get(name, 0) + x[k]
    return dict(log), list(mean | {"d": 1})


@program(labels)
def heaps_and_sorted_lists(x):
    heap, ranked = [(v % 5, k) for k, v in enumerate(x[:9])], []
    heapq.heapify(heap)
    for k, v in enumerate(x):
        heapq.heappush(heap, (v % 7, k))
        if v > 9:
            bisect.insort(ranked, heapq.heappop(heap)[1])
    del ranked[1::3]
    return heap, sorted(heap), ranked, bisect.bisect_left(ranked, 20), (x[0], 1) < (x[0], 2)


@program(ramp, other_ramp)
def assignments_inside_expressions(x):
    total = 0
    sums = [total := total + square for v in x if (square := v * v) > 3]
    return sums, total, square, x[0] > 0 and (half := x[0] / 2) > 1 and half


@program(*(lambda n=n: (np.zeros(5), n) for n in (0, 3, 8)))
def a_zipped_generator_is_advanced_as_in_python(x, n):
    def ticks():
        while True:
            x[0] += 1
            yield x[0]

    return list(zip(range(n), ticks(), x[1:])), list(zip(x, ticks()))


@program(ramp, other_ramp)
def zipping_either_of_two_lists(x):
    kept = []
    for v in x:
        if v > 0:
            kept = (kept + [v])[-2:]  # noqa: RUF005
    return [a * b for a, b in zip(kept, x)], list(reversed(kept))


class Phase(enum.IntEnum):
    SOLID = 0
    LIQUID = 1


@program(lambda: (np.arange(6, dtype=np.int8) % 2,))
def int_enums(x):
    x[x == Phase.SOLID] = Phase.LIQUID
    counts = [np.sum(x == phase) for phase in Phase]
    return counts, x + Phase.LIQUID, x[0] * Phase.LIQUID, np.full(2, Phase.SOLID), len(x) - Phase(1)


@program(lambda: ("GATTACA" * 6, np.arange(9)))
def letters_by_position(text, x):
    return "".join([text[-k] for k in x]), sum(letter == "A" for letter in text)


class Body:
    def __init__(self, x):
        self.x = self.same = x

    @functools.cached_property
    def total(self):
        return self.x.sum()


@program(lambda: (Body(np.arange(6.0)),))
def copies_of_objects(body):
    shallow, deep = copy.copy(body), copy.deepcopy([body, body])
    deep[0].x += body.total
    shallow.x += 1
    return shallow, deep, body.total


@program(ramp)
def pythons_random_numbers_and_clock(x):
    start, order = time.perf_counter(), list(range(len(x)))
    random.seed(len(x))
    random.shuffle(order)
    np.random.Generator(np.random.PCG64(np.random.SeedSequence(1))).shuffle(order)
    picks = random.sample(order, 3), random.choice(x), random.Random(2).gauss(0, 1)
    return order, picks, time.perf_counter() >= start


@program(ramp)
def still_more_itertools(x):
    triples = itertools.combinations(x, 3)
    pairs = itertools.combinations_with_replacement(itertools.islice(x, 1, 4), 2)
    products = itertools.starmap(operator.mul, pairs)
    small = itertools.takewhile(lambda v: v < 9, itertools.chain.from_iterable(triples))
    return list(products), list(small), max(enumerate(x), key=operator.itemgetter(1))


@program(grid, lambda: (np.zeros((0, 2), np.float32),), lambda: (np.array([[np.nan], [-np.inf]]),))
def sums_of_logarithms(x):
    return np.logaddexp.reduce(x), np.logaddexp2.reduce(x, axis=-1, keepdims=True)


def test_functions_of_scipy(backend):
    special, stats = pytest.importorskip("scipy.special"), pytest.importorskip("scipy.stats")

    def scores(x):
        sums = [
            special.logsumexp(x),
            special.logsumexp(x, 1),
            special.logsumexp(x[0], keepdims=True),
        ]
        return sums, special.softmax(x, 0), special.log_softmax(x, 1), stats.norm.cdf(x, scale=2)

    odd = np.array([[0, -40, 0], [-np.inf] * 3, [np.inf, 1, -np.inf], [1, np.nan, 2]])
    calls = (grid, lambda: (odd,), lambda: (odd[:3].astype(np.float32),))
    assert_same(scores, *calls, backend=backend, exact=False)


@pytest.mark.parametrize("name", ["csr_matrix", "csr_array", "csc_array"])
def test_a_sparse_matrix_times_a_vector(name, backend):
    matrix = getattr(pytest.importorskip("scipy.sparse"), name)(np.triu(grid()[0]))

    def products(matrix, x):
        return matrix @ x, matrix.dot(x * 1j), matrix.shape

    calls = [lambda n=n: (matrix, np.arange(n)) for n in (6, 7)]
    assert_same(products, *calls, backend=backend, exact=False)


@pytest.mark.parametrize(("function", "calls"), PROGRAMS)
def test_recorded_whole(function, calls, backend):
    assert_same(function, *calls, backend=backend, exact=False)
