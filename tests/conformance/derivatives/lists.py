"""Derivatives through lists of numbers and of arrays."""

import numpy as np

from case import case
from conformance.inputs import vectors


@case(vectors, grad=(0, 1), native=False)
def a_list_of_numbers_is_read_changed_and_popped(x, w):
    items = [x[0]]
    for i in range(len(x)):
        items.append(items[-1] * w[i] + items[i // 2])
        items[0] = items[0] * x[i]
    return items.pop(2) * items.pop() + np.array(items)


@case(vectors, grad=(0, 1), native=False)
def a_list_of_arrays_is_read_later(x, w):
    frames = []
    for i in range(len(x)):
        x = np.sin(x * w[i])
        frames.append(x)
    return np.stack(frames) * frames[len(frames) // 2]


@case(vectors, grad=(0, 1), native=False)
def arrays_in_a_list_are_written(x, w):
    frames = []
    for i in range(len(x)):
        x = x * w[i]
        frames.append(x)
        frames[i // 2][i] *= x[0]
    frames.pop(0)
    return np.stack(frames), x


@case(vectors, grad=(0, 1), native=False)
def a_list_is_made_in_each_iteration(x, w):
    for i in range(len(x)):
        x[i] = np.array([np.sin(x[j] * w[i]) for j in range(i + 1)]).prod()
    return x
