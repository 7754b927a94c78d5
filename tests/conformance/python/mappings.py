"""Hash tables, `Counter`, `OrderedDict` and `defaultdict`."""

from collections import Counter, OrderedDict, defaultdict, deque

import numpy as np

from case import case
from conformance.inputs import labels

MINUTES = {"low": 2.5, "middle": 6.0, "high": 11.0}


def _level(v):
    return "low" if v < 0 else "high" if v > 9 else "middle"


def _many():
    return (np.random.default_rng(0).integers(-40, 40, 300),)


@case(_many)
def a_hash_table_grows_and_shrinks(x):
    table, gone = {}, []
    for k, v in enumerate(x):
        if v in table:
            gone.append(table.pop(v))
        elif k % 7 == 6 and table:
            gone.append(table.popitem()[1])
        else:
            table[v] = k
    for key in table:
        table[key] += 1
    return table, list(table), gone, [key for key in reversed(table)]


@case(lambda: (np.array([2.0, 0.5, -0.0, 2.0**53, 1e300, np.inf, 1e-30, 0.5, 1.0]),), native=False)
def equal_keys_of_different_types_are_one(x):
    table = {}
    for k, v in enumerate(x):
        table[v] = k
    return [
        table.get(key, -1) for key in (2, 0, True, 2**53, 2**53 + 1, np.float32(0.5), "2", None)
    ]


@case(labels, native=False)
def a_counter_of_the_data(x):
    counts = Counter(int(v) % 5 for v in x)
    counts[7] += 2
    del counts[99]
    return counts, counts.most_common(), counts.most_common(2), counts[-1], counts.total()


@case(labels, native=False)
def counters_are_combined(x):
    a, b = Counter(x[:12] % 6), Counter(x[12:20] % 7)
    return list((a - b).items()), b <= a


@case(labels, native=False)
def a_counter_with_constant_keys(x):
    a, b = Counter("mississippi", m=2), Counter(s=1, z=3, p=5)
    a.subtract({"i": 9})
    combined = [list(c.items()) for c in (a + b, a - b, a | b, a & b, -a)]
    a += b
    a.update({"z": x[0]})
    return combined, list(a.items()), a == dict(a), "".join(Counter("aba").elements())


@case(labels, native=False)
def strings_from_the_data_as_keys(x):
    tally, waits = Counter(), defaultdict(float)
    for v in x:
        tally[_level(v)] += 1
        waits[_level(v), bool(v % 2)] += MINUTES[_level(v)] + MINUTES.get(_level(-v), 0.0)
        if v % 5 == 0:
            tally["round"] += 1
    return list(tally.items()), f"{waits.copy()}", tally["none"], max(tally, key=tally.get)


@case(_many, native=False)
def an_ordered_dict_as_a_cache(x):
    cache, hits = OrderedDict(), 0
    for v in x:
        if v in cache:
            cache.move_to_end(v)
            hits += 1
        else:
            cache[v] = hits
            if len(cache) > 20:
                cache.popitem(last=False)
    return hits, cache, list(cache)


@case(labels, native=False)
def dicts_are_compared(x):
    ordered = OrderedDict(a=x[0], b=2)
    other = ordered.copy()
    other.move_to_end("b", last=False)
    squares = {v: v * v for v in x}
    plain = {"b": 2, "a": x[0]}
    return (
        ordered == other,
        ordered == plain,
        plain != {"b": 2, "a": x[1]},
        squares == dict(squares),
    )


@case(labels, native=False)
def a_hash_table_grows_while_it_is_iterated_over(x):
    table = {v: 0 for v in x}
    for key in table:
        table[key + 1] = 1


@case(labels, native=False)
def a_deque_is_rotated_and_searched(x):
    ring = deque(x[:9])
    ring.rotate(int(x[1]))
    ring.remove(x[3])
    return list(ring), ring.count(x[0]), ring.index(x[5]), ring == ring.copy()


@case(labels, native=False)
def a_key_that_was_just_used_is_found_after_any_change(x):
    table, seen = defaultdict(int), []
    for k, v in enumerate(x):
        table[v] += 1
        if k % 4 == 1:
            table.clear()
        seen.append(v in table)
        table[v] += 2
        if k % 3 == 2:
            del table[v]
        seen.append(table.get(v, -1))
    return table, seen


@case(labels, native=False)
def hash_tables_and_run_time_lists_are_spread_into_displays(x):
    counts, large = Counter(x), [v for v in x if v > 1]
    merged = {"first": 0, **counts, x[0]: -1, **{"last": 2, "first": 3}}
    return merged, list(merged), {**counts}, [-1, *large, *x[:2], -2], [*large]


@case(labels, native=False)
def items_are_sorted_by_their_keys_alone(x):
    groups = defaultdict(list)
    for k, v in enumerate(x):
        groups[v].append(k)
    return sorted(groups.items()), sorted(groups.items(), reverse=True)
