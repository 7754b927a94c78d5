"""Expressions that branch, loop or bind names."""

import numpy as np

from case import case
from conformance.inputs import other_ramp, ramp


@case(ramp, other_ramp)
def comparisons_chain_and_short_circuit(x):
    count = 0
    for i, v in enumerate(x):
        if -2 < v <= 4 and not (i == 2 or i in (0, 5)) or v is None:
            count += 1
    return count, x[0] if x[1] > 0 else x[2], x.shape == (7,), x.shape[0] in [6, 8]


@case(ramp, other_ramp)
def while_else_with_walrus(x):
    i = 0
    while (i := i + 1) < len(x):
        if x[i] > 8.5:
            break
    else:
        i = -1
    return i


@case(ramp, other_ramp)
def comprehensions(x):
    squares = [v * v for v in x if v > 0]
    pairs = [(i, j) for i in range(len(x)) for j in range(i) if x[i] < x[j]]
    by_name = {name: x[k] for k, name in enumerate("abc")}
    table = np.array([[a * b for b in x[:5]] for a in x])
    return squares, pairs, by_name, table, sum(v for v in x), {1, 2} == {k for k in (1, 2)}


@case(ramp, other_ramp)
def assignments_inside_expressions(x):
    total = 0
    sums = [total := total + square for v in x if (square := v * v) > 3]
    return sums, total, square, x[0] > 0 and (half := x[0] / 2) > 1 and half
