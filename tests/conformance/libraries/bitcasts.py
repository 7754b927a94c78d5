"""Views as a dtype of another size, which may leave the elements unaligned."""

import numpy as np

from case import case


def halves():
    return (np.arange(14, dtype=np.float32),)


@case(lambda: (np.arange(6.0).reshape(2, 3),), native=False)
def bytes_of_floats_are_written(x):
    raw = x.view(np.uint8)
    raw[:, 7::8] ^= 128
    return raw, x.view(np.int32)[1]


@case(lambda: (np.arange(6.0),), lambda: (np.arange(5.0),), native=False)
def pairs_of_floats_as_complex_numbers(x):
    z = x.view(complex)
    z *= 2
    z.imag[0] = 7
    return z, z.real


@case(halves)
def unaligned_view_is_written_reshaped_and_carried(x):
    wide = x[1:-1].view(np.float64)
    wide[:] = np.arange(len(wide))
    wide[1:] += wide[:-1]
    grid, kept, last = wide.reshape(2, 3), [], wide
    for k in range(len(x) // 4):
        grid[0, k] -= last.sum()
        last = last * 2 if k else wide[::-1]
        kept.append(last)
    return grid.T, grid.T.ravel(), wide.ravel(), kept, np.sort(wide), wide @ wide
