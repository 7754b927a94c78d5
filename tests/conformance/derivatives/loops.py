"""Derivatives through loops, and the arrays that they carry."""

import numpy as np

from case import case
from conformance.inputs import vectors


@case(vectors, grad=(0, 1), native=False)
def two_buffers_take_turns(x, w):
    old, new = x.copy(), np.zeros_like(x)
    for _ in range(len(x) - 1):
        new[1:-1] = np.sin(old[2:]) * w[1:-1] + old[:-2] * old[1:-1]
        old, new = new, old
    return old, new


@case(vectors, grad=(0, 1), native=False)
def a_carried_view_shrinks(x, w):
    y = x * w
    rest = y[:]
    while len(rest) > 1:
        rest[1:] *= np.tanh(rest[0])
        rest = rest[1:]
    return y


@case(vectors, grad=(0, 1), native=False)
def two_carried_names_start_as_one_array(x, w):
    a = b = x * w
    for _ in range(len(x) // 2):
        a *= np.sin(b)
        a, b = b, a + w
    return a, b


@case(vectors, grad=(0, 1), native=False)
def a_while_loop_with_break_and_continue(x, w):
    total, i = 0.0, 0
    while True:
        i += 1
        if x[i % 6] > 1.2:
            continue
        total = total * 0.9 + x[i % 6] * w[i % 5]
        if total > 5:
            break
    return float(total)


@case(vectors, grad=(0, 1), native=False)
def a_carried_array_changes_its_length(x, w):
    for i in range(len(w) - 3):
        x = np.concatenate([x[x > x.min()], w[i:]]) * w[i]
    return x


@case(vectors, grad=(0, 1), native=False)
def a_name_is_bound_only_inside_a_loop(x, w):
    last = None
    for i in range(len(x)):
        if last is not None:
            x = x * np.cos(last)
        last = x * w[i]
    return x


@case(vectors, grad=(0, 1), native=False)
def a_value_is_overwritten_after_the_loop_that_reads_it(x, w):
    for _ in range(len(x)):
        x = np.sin(x * w)
    w *= x
    return w


@case(vectors, grad=(0, 1), native=False)
def a_stencil_in_two_dimensions(x, w):
    u = np.outer(x, w)
    for _ in range(len(x) - 3):
        u[1:-1, 1:-1] += w[0] * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] - 3 * u[1:-1, 1:-1])
    return u
