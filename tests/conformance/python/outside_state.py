"""Stores to globals, and to containers that the caller holds."""

import types

import numpy as np

from case import case
from conformance.inputs import ramp

COUNTER = 0
LOG = []
SETTINGS = types.SimpleNamespace(gain=2.0, table=np.arange(3.0))


class Diverged(RuntimeError):
    def __init__(self, step, value):
        super().__init__(f"diverged at {step}")
        self.value = value


def reset_globals():
    global COUNTER
    COUNTER, LOG[:], SETTINGS.gain = 0, [], 2.0
    return ramp()


@case(reset_globals)
def globals_are_stored_even_on_errors(x):
    global COUNTER
    for v in x:
        COUNTER += 1
        SETTINGS.gain *= 2
        LOG.append(v)
        if v > 8:
            raise Diverged(COUNTER, v)


@case(lambda: ({"u": np.ones(5), "old": 3, "n": 2}, [np.ones(5), np.zeros(6)]))
def outside_containers_change(table, arrays):
    table["n"] += 1
    table.setdefault("log", []).append(table["u"].sum())
    table["u"] = table["u"] * table.pop("old")
    arrays[0], arrays[1] = arrays[1], arrays[0] + 1
    arrays.append(table["u"])
    return list(table), "n" in table, arrays[-1] is table["u"]


@case(lambda: (np.arange(6.0), types.SimpleNamespace(last=None)))
def the_last_store_wins_among_numbers_and_arrays(x, state):
    for k in range(len(x)):
        state.last = x * k
        if k % 2:
            state.last = k
        if k == 2:
            state.last = 0.5
            state.last = x + 1
        print(state.last)
    state.last = x
    state.last = x[3] + 1j
