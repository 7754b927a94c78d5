"""Native draws give the numbers of the generator's own methods, and leave it in the same state."""

import copy
import dataclasses
import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from corpus import natively
from native_builds import native
from oracle import assert_equal
from program_check import loaded
from state import leaves
from tostatic import grad, to_static
from tostatic.runtime.cpu.emit.distributions import of_family

# `x` is a float, `p` lies between 0 and 1, and `k` is an integer. `xs`, `ps` and `ks` are arrays of
# those, and `ps` sums to 1.
OF_NUMPY = """
random(); uniform(); uniform(-x, k); uniform(high=x); normal(); normal(k, scale=x); laplace(k, x)
gumbel(k, x); logistic(k, x); poisson(); poisson(x * k); triangular(0, p, 1 + x); weibull(x)
standard_normal(); standard_exponential(); exponential(x); lognormal(p, x); standard_gamma(x)
gamma(x, p); gamma(k - 1); chisquare(x); beta(x, 1 + p); beta(p, p / 900); rayleigh(x); f(x, k)
standard_cauchy(); standard_t(x); pareto(x); power(x); wald(x, p); vonmises(p, x); geometric(p)
binomial(k - 1, p); binomial(900 * k, p); negative_binomial(x, p); zipf(1 + x); logseries(p)
hypergeometric(7 * k, 20, 5 * k); noncentral_chisquare(x, k - 1); noncentral_f(x, k, p)
normal(size=3); normal(p, x, (2, k)); random(k - 1); poisson(x, size=k); normal(xs, p)
uniform([0, 1, 2], 3 + xs[:, None]); poisson(xs, (k, 3)); binomial(ks, ps); gamma(ks, xs[:1], 3)
multinomial(40 * k, ps); multinomial(k, [0.5, 0, 0.5], 2); dirichlet(xs); dirichlet((1, k), k)
permutation(k); permutation(xs); shuffle(xs); choice(k); choice(xs, k); choice(3, k, p=ps)
choice(9 * k, k, replace=False); choice(ks, 2, False, ps); choice(3, p=ps.astype("f"))
binomial(xs[2] + p, p)
"""
CALLS = {
    "Generator": OF_NUMPY
    + """integers(k); integers(-k, 2**40); integers(0, 2**32); integers(k, size=5); integers(ks)
    integers(-k, k, 7, np.int8, True); integers(2, size=40, dtype=bool); integers(k, dtype="u2")
    integers(-ks, ks, dtype=np.int32); integers(0, 3 * 2**61, dtype=np.uint64); random(out=xs)
    random(k, np.float32); standard_normal(dtype="f"); standard_exponential(2, "f")
    standard_gamma(x, dtype="f"); choice(10_001, 198 + k, replace=False)
    choice(10_001, 498 + k, replace=False, shuffle=False); integers(xs[0] + 1)""",
    "RandomState": OF_NUMPY
    + """randint(k); randint(-k, 2**40); randint(0, 2**32); randint(k, size=5); rand(); randn()
    rand(k, 2); randn(k); random_sample(); binomial(k, 0.0, 2); uniform(x, 0); randint(ks, 99)
    randint(k, 256, 7, np.uint8); randint(2, size=40, dtype=bool)""",
    "Random": """random(); uniform(k, -x); randrange(k); randrange(-k, 2**31); randint(1, k)
    gauss(); gauss(k, x); gauss(mu=p); normalvariate(k, x); lognormvariate(p, x); expovariate(x)
    randrange(2**40 * k); randrange(40, -k, -3); getrandbits(7); getrandbits(63); triangular()
    triangular(0, k, p); gammavariate(x, p); betavariate(x, k); vonmisesvariate(p, x - 0.25)
    paretovariate(x); weibullvariate(p, x); shuffle(xs); choice(xs); choices([1, 2, 3], ps, k=k)
    sample(range(19 + k), k); sample(range(83 + k), 6); sample([1, 2], k, counts=[k, 3])""",
}
BITS = (np.random.PCG64, np.random.PCG64DXSM, np.random.MT19937, np.random.Philox, np.random.SFC64)
MAKERS = {
    "Generator": [lambda seed, bits=bits: np.random.Generator(bits(seed)) for bits in BITS],
    "RandomState": [np.random.RandomState, lambda seed: np.random.RandomState(BITS[0](seed))],
    "Random": [random.Random],
}
GENERATORS = [makers[0] for makers in MAKERS.values()]


def assert_alike(compiled, plain, generator, *args):
    twin = copy.deepcopy(generator)
    got, expected = compiled(generator, *args), plain(twin, *args)
    assert state(generator) == state(twin)
    assert_equal(leaves(got, "result"), leaves(expected, "result"), exact=True)


def state(generator):
    if isinstance(generator, np.random.Generator):
        return repr(generator.bit_generator.state)
    if isinstance(generator, random.Random):
        return generator.getstate()
    found = generator.get_state(legacy=False)
    return repr(found | {"state": np.hstack([*map(np.ravel, found["state"].values())]).tolist()})


def _kept(position, call):
    if call.startswith("shuffle"):
        return f"rng.{call}; out[{position}].append(xs.copy())"
    return f"out[{position}].append(rng.{call})"


@pytest.mark.parametrize("family", CALLS)
def test_every_distribution_has_its_generators_stream(family):
    calls = [each.strip() for each in CALLS[family].strip().replace("\n", ";").split(";")]
    listed = {name for each in of_family(family) for name in each.names.split()}
    offered = {name for name in listed if hasattr(MAKERS[family][0](0), name)}
    assert {each.partition("(")[0] for each in calls} >= offered
    calls = natively(calls, 3)
    plain = loaded(
        "import numpy as np\n"
        "def program(rng, count):\n"
        f"    out = {'[], ' * len(calls)}\n"
        "    for i in range(count):\n"
        "        x, p, k = 0.25 * (1 + i % 23), (1 + i % 7) / 8, 1 + i % 5\n"
        "        xs, ps, ks = np.array([x, p, k]), np.array([p, 1, 1 - p]) / 2, np.arange(3) + k\n"
        + "".join(f"        {_kept(n, call)}\n" for n, call in enumerate(calls))
        + "    return out\n"
    )
    compiled = native(plain)
    for seed, make in enumerate(MAKERS[family]):
        generator = make(seed)
        for count in (35 if seed else 322, 3, 2):
            assert_alike(compiled, plain, generator, count)
    assert compiled.stats.host_calls == 0


def blocks(rng, count, most):
    is_modern = isinstance(rng, np.random.Generator)
    whole = rng.integers if is_modern else rng.randint
    weights = np.arange(90.0) / 4005
    return (
        (rng.random(count), rng.normal(np.arange(count), 2), rng.exponential(3, count)),
        (whole(-1, most, count), whole(0, 130, count, np.uint8), whole(0, 2, count, bool)),
        (rng.poisson(2.5, count), rng.choice(90, count, p=weights)),
        rng.binomial(most % 101, count % 11 / 10, count),
        rng.standard_normal(count, np.float32) if is_modern else None,
        rng.choice(90, count % 90, replace=False, p=weights),
    )


@pytest.mark.parametrize("family", ["Generator", "RandomState"])
def test_arrays_that_are_drawn_in_blocks(family):
    compiled = native(blocks)
    for make in MAKERS[family]:
        generator = make(0)
        for count in (15, 16, 17, 63, 65, 1023, 1025, 2049, 40_001):
            for most in (0, 99, 3 * 2**30, 2**32 - 1, 2**32):
                assert_alike(compiled, blocks, generator, count, most)
    assert compiled.stats.host_calls == 0


def test_arrays_with_several_axes():
    def draws(rng, x):
        counts = rng.multinomial(np.arange(3) + len(x), [0.25, 0.75])
        rows = rng.permutation(x), rng.permutation(x, axis=-1), rng.permuted(x, axis=0)
        rng.shuffle(y := x.copy(), axis=1)
        return counts, rows, rows[1].flags.c_contiguous, y, rng.choice(x, 2, axis=1)

    assert_alike(native(draws), draws, GENERATORS[0](0), np.arange(20.0).reshape(4, 5))


@pytest.mark.parametrize("make", GENERATORS[:2])
def test_multivariate_normal(make):
    def draws(rng, cov):
        return rng.multivariate_normal([1, 2], cov), rng.multivariate_normal(cov[0], cov, 30)

    compiled = native(draws)
    assert_alike(compiled, draws, make(0), np.array([[2, 0.3], [0.3, 1]]))
    with pytest.warns(RuntimeWarning, match="positive-semidefinite"):
        compiled(make(0), np.array([[1.0, 2], [2, 1]]))


@pytest.mark.parametrize("make", GENERATORS)
def test_shuffled_items_keep_their_derivatives(make):
    def weighted(x, rng):
        rng.shuffle(x := x.copy())
        return x @ np.arange(5.0)

    order = np.arange(5)
    make(0).shuffle(order)
    gradient = grad(to_static(weighted, backend="reference"))(np.ones(5), make(0))
    assert gradient.tolist() == np.argsort(order).tolist()


def test_an_error_leaves_the_stream_where_python_leaves_it():
    def attempts(rng, rates):
        drawn = []
        for rate in rates:
            try:
                drawn += [rng.triangular(1, 1 + rate, 1), rng.expovariate(rate)]
                rng.expovariate(0)
            except ZeroDivisionError:
                drawn.append(rng.random())
        return drawn, rng.triangular(1, 1 + rates[0], 1)

    assert_alike(native(attempts), attempts, random.Random(0), [0, 1, 0, 2])


@dataclasses.dataclass
class Agent:
    wealth: int = 1


@pytest.mark.parametrize("make", GENERATORS[:2])
def test_choice_among_strings_and_objects(make):
    def simulate(rng, steps):
        agents, weather = [Agent() for _ in range(steps)], "sun"
        chances = {"sun": [0.8, 0.2], "rain": [0.5, 0.5]}
        for _ in range(steps):
            weather = rng.choice(["sun", "rain"], p=chances[weather])
            rng.choice(agents).wealth += weather == "sun"
            giver, taker = rng.choice(agents, 2, replace=False)
            giver.wealth, taker.wealth = giver.wealth - 1, taker.wealth + 1
        days = rng.choice(("sun", "rain"), steps)
        diary = days.tolist(), " ".join(days), days != "sun", "fog" in days, repr(days[-1])
        return repr(weather), [each.wealth for each in agents], diary

    compiled = native(simulate)
    assert_alike(compiled, simulate, make(0), 30)
    assert compiled.stats.host_calls == 0


@pytest.mark.filterwarnings("ignore::tostatic.FallbackWarning")
def test_python_gets_a_real_array_of_what_was_chosen():
    def returned(rng):
        words = rng.choice(["a", "bcd"], 5)
        return words, words, rng.choice([Agent(1), Agent(2)], 3)

    def changed(rng):
        words = same = rng.choice(["a", "bcd"], 5)
        words[0] = "longer"
        return words, same, words[0]

    for function in (returned, changed):
        got = to_static(function)(GENERATORS[0](0))
        assert repr(got) == repr(function(GENERATORS[0](0)))
        assert got[0] is got[1]


@pytest.mark.filterwarnings("ignore::tostatic.FallbackWarning")
def test_numpy_converts_a_mixed_population():
    def first_is_text(rng):
        return [repr(rng.choice(["a", 1])) for _ in range(5)]

    def ragged(rng):
        return rng.choice([Agent(), (1, 2)])

    assert to_static(first_is_text)(GENERATORS[0](0)) == first_is_text(GENERATORS[0](0))
    with pytest.raises(ValueError, match="inhomogeneous"):
        to_static(ragged)(GENERATORS[0](0))


@pytest.mark.filterwarnings("ignore::tostatic.FallbackWarning")
def test_one_function_takes_every_kind_of_generator():
    def first(rng):
        return rng.random()

    class Fixed(random.Random):
        def random(self):
            return 0.5

    compiled = to_static(first, backend="native")
    for make in [*GENERATORS, *GENERATORS, Fixed]:
        assert_alike(compiled, first, make(1))


def picks(rng, items, weights):
    count, drawn = len(items), []
    for _ in range(50):
        drawn += [rng.choice(items), rng.choice(items, p=weights), rng.choice([0.5, 2])]
    singles = rng.choice(count), rng.choice(count, p=weights), rng.choice(range(2, 9))
    return drawn, singles, rng.choice(items, (2, 3), p=weights), rng.choice(a=count, size=4)


@pytest.mark.parametrize("make", GENERATORS[:2])
def test_choice_with_replacement(make):
    compiled, items, weights = native(picks), np.arange(4.0) / 2, np.array([0.1, 0, 0.6, 0.3])
    assert_alike(compiled, picks, make(0), items, weights)
    assert compiled.stats.host_calls == 0
    assert_alike(compiled, picks, make(0), items, weights * (1 + 1.2e-8))
    for wrong in ((items, weights * 2), (items, weights[1:]), (items[:0], weights[:0])):
        with pytest.raises(ValueError, match=r"sum to 1|same size|empty"):
            compiled(make(0), *wrong)


@pytest.mark.parametrize("make", GENERATORS[:2])
def test_other_choices_are_numpys(make):
    def others(rng, x):
        by_position = rng.choice(x, 2, True, None, 0) if make is GENERATORS[0] else None
        return by_position, rng.choice(x, 3, replace=False), rng.choice(x, ()), rng.choice(x[:0], 0)

    assert_alike(native(others), others, make(0), np.arange(1.0, 6))


@pytest.mark.filterwarnings("ignore::tostatic.FallbackWarning")
def test_a_chosen_record_is_a_copy_and_weights_are_real():
    def changes_one(rng, records, p):
        rng.choice(records)["x"] = 9
        return rng.choice(3, p=p)

    compiled, records = to_static(changes_one), np.zeros(3, [("x", "f8"), ("y", "i8")])
    assert_alike(compiled, changes_one, GENERATORS[0](0), records, np.full(3, 1 / 3, np.float32))
    assert not records["x"].any()
    with pytest.raises(TypeError, match="Cannot cast"):
        compiled(GENERATORS[0](0), records, np.array([0, 1, 0j]))


@pytest.mark.filterwarnings("ignore::tostatic.FallbackWarning")
def test_pythons_shuffle():
    def shuffled(rng, count):
        items = list(range(count))
        rng.shuffle(items)
        return items

    compiled = native(shuffled)
    for count in (40, 1, 0):
        assert_alike(compiled, shuffled, random.Random(0), count)
    assert compiled.stats.host_calls == 0
    patched = random.Random(0)
    patched.shuffle = lambda items: None
    assert to_static(shuffled)(patched, 5) == [0, 1, 2, 3, 4]


def test_parameters_outside_the_domain_are_left_to_the_generator():
    def attempts(rng, scales, sizes):
        drawn = []
        for scale, size in zip(scales, sizes, strict=True):
            try:
                drawn.append(rng.normal(1, scale))
                drawn.append(rng.gamma(scale, 2.0, size).sum())
            except ValueError:
                drawn.append(-1.0)
        return drawn

    scales = np.array([1.0, -1.0, -0.0, 0.0, np.nan, np.inf, 2.0, 2.0, 3.0])
    sizes = np.array([1, 1, 1, 2, 1, 0, -1, 2, 1])
    compiled = native(attempts)
    for make in GENERATORS[:2]:
        assert_alike(compiled, attempts, make(2), scales, sizes)


def test_pythons_arithmetic_on_other_numbers_is_kept():
    def draws(rng, narrow, large):
        return rng.uniform(0.1, narrow), rng.uniform(large, large + 3), rng.randrange(large)

    assert_alike(native(draws), draws, random.Random(3), np.float32(0.7), 2**60 + 1)


def test_python_code_between_draws_finds_and_changes_the_state():
    def reseeding(count):
        drawn = []
        for k in range(count):
            drawn += [random.gauss(0, 1), np.random.randn(), np.random.default_rng(k).random()]
            if k % 3 == 2:
                random.seed(k)
                np.random.seed(k)
            if k % 2:
                drawn.append(np.random.normal(np.zeros(1))[0] + random.gauss(np.float32(1), 1))
        return drawn

    outcomes = []
    for function in (reseeding, native(reseeding)):
        random.seed(0)
        np.random.seed(0)
        outcomes.append((function(11), random.gauss(0, 1), np.random.randn()))
    assert outcomes[0] == outcomes[1]


def test_many_generators_and_those_that_share_their_bits():
    def in_turn(generators, count):
        total = 0.0
        for _ in range(count):
            for each in generators:
                total = total / 2 + each.random()
        return total

    def made():
        bits = np.random.PCG64(0)
        others = [make(k) for k, make in enumerate(GENERATORS)]
        return (np.random.Generator(bits), np.random.Generator(bits), *others, others[2])

    assert native(in_turn)(made(), 50) == in_turn(made(), 50)


class Walker:
    def __init__(self, rng):
        self.rng, self.x = rng, 0.0


@pytest.mark.parametrize("make", GENERATORS[:2])
def test_many_objects_with_generators_of_their_own(make):
    def walk(walkers, steps):
        for _ in range(steps):
            for each in walkers:
                each.x += each.rng.normal() * each.rng.choice([-1, 1])

    def outcome(function):
        generators = [*map(make, range(30))]
        walkers = [Walker(each) for each in generators + generators[:3]]
        function(walkers, 5)
        return [(each.x, state(each.rng)) for each in walkers]

    compiled = native(walk)
    assert outcome(compiled) == outcome(walk)
    assert compiled.stats.host_calls == 0


def test_a_method_that_has_been_replaced_is_called(monkeypatch):
    def scaled(rng):
        return rng.uniform(0, 8)

    compiled, generator = native(scaled), random.Random(0)
    compiled(generator)
    generator.random = lambda: 0.25
    assert compiled(generator) == 2
    monkeypatch.setattr(random.Random, "random", lambda self: 0.5)
    assert compiled(random.Random(0)) == 4


@pytest.mark.parametrize("make", GENERATORS)
def test_threads_that_share_a_generator_get_each_number_once(make):
    def fill(rng, out):
        for k in range(len(out)):
            out[k] = rng.random()

    compiled, shared, expected = native(fill), make(4), np.empty(630_000)
    compiled(make(4), expected)
    parts = np.split(np.empty_like(expected), [300_000, 600_000])
    with ThreadPoolExecutor(3) as pool:
        [*pool.map(lambda f, part: f(shared, part), (compiled, compiled, fill), parts)]
    np.testing.assert_array_equal(np.sort(np.concatenate(parts)), np.sort(expected))


@pytest.mark.parametrize("make", GENERATORS)
def test_an_endless_loop_lets_a_thread_draw_and_ends_at_a_signal(make, request):
    def forever(rng, count):
        while count[0] >= 0:
            count[0] += rng.random()

    def interrupt():
        while not count[0]:
            threading.Event().wait(0.001)
        generator.random()
        os.kill(os.getpid(), signal.SIGUSR1)

    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGUSR1, before))
    compiled, generator, count = native(forever), make(5), np.zeros(1)
    thread = threading.Thread(target=interrupt)
    thread.start()
    with pytest.raises(KeyboardInterrupt):
        compiled(generator, count)
    thread.join()
    with ThreadPoolExecutor(1) as pool:
        assert 0 <= pool.submit(generator.random).result(timeout=60) < 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_can_draw_though_a_thread_of_its_parent_has_the_generator():
    def until_stopped(rng, flags):
        while not flags[0]:
            flags[1] = 1 + rng.random()

    generator, flags = np.random.default_rng(0), np.zeros(2)
    thread = threading.Thread(target=native(until_stopped), args=(generator, flags))
    thread.start()
    while not flags[1]:
        threading.Event().wait(0.001)
    if not (child := os.fork()):
        os._exit(0 if generator.bit_generator.lock.acquire(blocking=False) else 1)
    flags[0] = 1
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
