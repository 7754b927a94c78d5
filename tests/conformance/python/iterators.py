"""Generators, `itertools` and the builtins that consume an iterable."""

import functools
import itertools
import operator

import numpy as np

from case import case
from conformance.inputs import forty, other_ramp, ramp, six


@case(ramp, other_ramp)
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


@case(lambda: (six(),))
def none_may_be_the_best_item(x):
    return max([None, 1], key=lambda item: x[item is None and 1], default=3)


@case(forty, graph=False, native=False)
def next_is_given_a_list(x):
    return next([x[0]])


def windows(x, size):
    for start in range(len(x) - size + 1):
        if x[start] > 8:
            return
        yield x[start : start + size]


def both_ends(x):
    yield from windows(x, 2)
    yield x[-2:]


@case(ramp, other_ramp)
def generators_interleave(x):
    out = []
    for k, pair in enumerate(both_ends(x)):
        pair[1] += 0.5 * pair[0]
        out.append(k * pair.sum())
        if k == 4:
            break
    return np.array(out)


@case(*(lambda n=n: (np.zeros(5), n) for n in (0, 3, 8)))
def a_zipped_generator_is_advanced_as_in_python(x, n):
    def ticks():
        while True:
            x[0] += 1
            yield x[0]

    return list(zip(range(n), ticks(), x[1:])), list(zip(x, ticks()))


@case(ramp, other_ramp)
def zipping_either_of_two_lists(x):
    kept = []
    for v in x:
        if v > 0:
            kept = (kept + [v])[-2:]  # noqa: RUF005
    return [a * b for a, b in zip(kept, x)], list(reversed(kept))


@case(ramp)
def more_itertools(x):
    pairs = [a - b for a, b in itertools.permutations(x[:5], 2)]
    return pairs, list(itertools.islice(itertools.accumulate(x), 4)), [*itertools.repeat(1, 2)]


@case(ramp)
def still_more_itertools(x):
    triples = itertools.combinations(x, 3)
    pairs = itertools.combinations_with_replacement(itertools.islice(x, 1, 4), 2)
    products = itertools.starmap(operator.mul, pairs)
    small = itertools.takewhile(lambda v: v < 9, itertools.chain.from_iterable(triples))
    return list(products), list(small), max(enumerate(x), key=operator.itemgetter(1))


@case(lambda: (six(),))
def product_reads_at_once_and_pairwise_as_it_goes(x):
    for a, b in itertools.product(x, x[:2]):
        x += a - b
    for k, (a, b) in enumerate(itertools.pairwise(x)):
        x[(k + 2) % 6] = a + b


@case(lambda: (0.0, 0.1, 1.0), lambda: (np.float32(0.0), 0.1, 3.0), lambda: (3, 2, 10))
def count_adds_its_step(start, step, end):
    seen = []
    for t in itertools.count(start, step):
        if t >= end:
            break
        seen.append(t)
    return len(seen), seen[-1]


@case(lambda: (np.arange(12.0), 0.1), native=False)
def count_of_floats_in_other_iterators(x, dt):
    times = list(itertools.islice(itertools.count(0.0, dt), 3, 12))
    return times, [t * v for t, v in zip(itertools.count(0.0, dt), x)]
