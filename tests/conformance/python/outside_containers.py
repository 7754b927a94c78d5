"""Dicts, sets and deques from outside that are read and changed with keys from the data."""

from collections import Counter, OrderedDict, defaultdict, deque

import numpy as np

from case import case
from conformance.inputs import labels


def _with(make):
    return lambda: (*labels(), make())


@case(_with(lambda: dict.fromkeys(range(-10, 9), 0.5)), _with(dict))
def an_outside_dict_gains_and_loses_keys(x, table):
    for v in x:
        if v in table:
            del table[v]
        else:
            table[int(v)] = v / 2
    print(table)


@case(_with(lambda: dict.fromkeys(range(-10, 12), 0)), native=False)
def stores_to_an_outside_dict_come_before_its_error(x, table):
    for v in x:
        table[v] += 1


def _no_values():
    return np.zeros(4)


@case(_with(lambda: defaultdict(_no_values, {(1, True): np.ones(4)})), exact=False, native=False)
def a_table_of_action_values(x, values):
    state = (0, False)
    for v in x:
        after = (int(v) % 5, bool(v % 2))
        values[state][v % 4] += 0.5 * (1 + values[after].max() - values[state][v % 4])
        state = after
    return list(values)


@case(_with(lambda: Counter(low=1)), native=False)
def an_outside_counter_gains_constant_keys(x, counts):
    for v in x:
        counts["high" if v > 9 else "middle" if v > 0 else "low"] += 1
    return list(counts)


@case(_with(lambda: OrderedDict({1: 1, 2: 2})), native=False)
def an_outside_ordered_dict_is_reordered(x, recent):
    for v in x:
        recent[int(v) % 7] = int(v)
        recent.move_to_end(int(v) % 7)
    print(recent)


@case(_with(lambda: set(range(0, 100, 3))), native=False)
def an_outside_set_keeps_the_order_of_its_history(x, members):
    for v in x:
        members.remove(v) if v in members else members.add(int(v) * 8)
    print(members)


@case(_with(lambda: deque([1.0, 2.0], maxlen=5)), native=False)
def an_outside_deque_is_a_window(x, window):
    for v in x:
        window.append(v * 0.5)
        if v % 4 == 0:
            window.popleft()
    print(window)


@case(
    lambda: ([f"w{k % 37}" for k in range(60)], {f"w{k}": k for k in range(20, 100)}), native=False
)
def many_strings_as_keys_of_an_outside_dict(words, counts):
    for word in words:
        counts[word] = counts.get(word, 0) + len(word)
    counts[f"w{len(counts)}"] = 0


class _Town:
    def __init__(self, number):
        self.number, self.roads = number, []


def _towns():
    towns = [_Town(number) for number in range(20)]
    for town in towns:
        town.roads = [towns[town.number * 2 % 20], towns[(town.number + 3) % 20]]
    return (towns,)


@case(_towns, native=False)
def objects_as_members_of_a_set(towns):
    seen, pending, order = set(), [towns[0]], []
    while pending:
        if (town := pending.pop()) not in seen:
            seen.add(town)
            order.append(town.number)
            pending += town.roads
    return order
