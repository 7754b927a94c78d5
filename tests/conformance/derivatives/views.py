"""Derivatives through views, masks and overlapping writes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from case import case
from conformance.inputs import vectors


@case(vectors, grad=(0, 1), native=False)
def a_write_through_a_merged_name_is_seen_through_the_others(x, w):
    a, b = x * 2, w * 3
    for i in range(len(x)):
        chosen = a if x[i] > 1 else b
        chosen[i:] *= np.cos(a[i] * b[i])
    return a * b


@case(vectors, grad=(0, 1), native=False)
def a_reshape_that_is_a_view_or_a_copy(x, w):
    grid = np.outer(x, w)
    viewed, copied = grid[:, ::2].reshape(-1), grid[:, :4].reshape(-1)
    viewed[3:9] *= w
    copied[:6] *= x
    return grid, copied


@case(vectors, grad=(0, 1), native=False)
def overlapping_windows_repeat_elements(x, w):
    windows = sliding_window_view(x, 3)
    return windows * w[:3], windows[[0, 0, 2], [1, 1, 0]], windows[1:].T[2] ** 2


@case(vectors, grad=(0, 1))
def sliding_windows_add_up_their_cotangents(x, w):
    grid = np.outer(x, w)
    frames = sliding_window_view(grid.ravel(), len(w))[:: len(x) - 3] * w
    return frames, sliding_window_view(grid.T[::-1], (3, 2)) ** 2


@case(vectors, grad=(0, 1), native=False)
def a_computed_length_of_one_is_broadcast(x, w):
    return x[x == x.max()] * w, x[x > 0] * w


@case(vectors, grad=(0, 1), native=False)
def overlapping_and_reversed_writes(x, w):
    x[1:] = x[:-1] * w[1:]
    x[::-1] = x
    y = np.empty(8)
    y[:6], y[2:], y[3] = x, w * x, x[0]
    return y


@case(vectors, grad=(0, 1), native=False)
def parts_of_complex_numbers_are_views(x, w):
    z = x * np.exp(1j * w)
    z.imag[::2] *= z.real[1::2]
    return z * z, np.abs(z)


@case(vectors, grad=(0, 1), native=False)
def masked_stores_and_ufuncs(x, w):
    np.multiply(x, w, out=x, where=w > 1)
    x[x < 0.8] = w[0]
    np.maximum.at(x, [0, 0, 3], w[:3] * 1.5)
    np.multiply.at(x, [1, 1], w[3:5])
    return x
