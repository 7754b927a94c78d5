"""The first and second derivatives of elementwise functions, by mpmath and by both modes."""

import itertools

import mpmath as mp
import numpy as np

from tostatic import grad, jvp

_KEPT_BITS, _STEP_BITS = 64, 48
_BELOW_ALL_FLOATS = mp.mpf(2) ** -1100


def by_differences(function, point):
    """The gradient and the Hessian, with as many bits as their cancellation takes."""
    x = [mp.mpmathify(each) for each in point]
    reach = min([abs(each) for each in x if each] + [abs(abs(each) - 1) or 1 for each in x] + [1])
    step, bits = mp.mpf(2) ** (mp.mag(reach) - _STEP_BITS), 256
    bits += max(mp.mag(each or 1) for each in x) - mp.mag(step)
    while True:
        with mp.workprec(bits):
            value, first, second = _differences(function, x, step)
            noise = mp.ldexp(abs(value) + step * sum(map(abs, first)), _KEPT_BITS - bits) / step**2
        if noise <= max(min(map(abs, first + second)), _BELOW_ALL_FLOATS):
            return first, second
        bits *= 2


def _differences(function, x, h):
    f = {
        moves: function(*(each + move * h for each, move in zip(x, moves)))
        for moves in itertools.product((-1, 0, 1), repeat=len(x))
    }
    if len(x) == 1:
        return f[0,], [(f[1,] - f[-1,]) / (2 * h)], [(f[1,] - 2 * f[0,] + f[-1,]) / h**2]
    mixed = (f[1, 1] - f[1, -1] - f[-1, 1] + f[-1, -1]) / 4
    second = [f[1, 0] - 2 * f[0, 0] + f[-1, 0], mixed, mixed, f[0, 1] - 2 * f[0, 0] + f[0, -1]]
    first = [f[1, 0] - f[-1, 0], f[0, 1] - f[0, -1]]
    return f[0, 0], [each / (2 * h) for each in first], [each / h**2 for each in second]


def in_both_modes(function, *x):
    """Gradients and Hessians at arrays of points: forward over reverse, and reverse over forward.

    For an analytic function of complex numbers, they are its complex derivatives.
    """
    everything = tuple(range(len(x)))

    def total(*x):
        return np.real(function(*x)).sum()

    def slope(tangents, *x):
        found = jvp(function, x, tangents)[1]
        return np.real(found).sum(), found

    pulled, pushed, over_reverse, over_forward = (), (), (), ()
    for k in everything:
        tangents = tuple([np.ones_like(x[j]) if j == k else None for j in everything])
        pulled, row = jvp(grad(total, everything), x, tangents)
        over_reverse += row
        row, found = grad(slope, tuple([j + 1 for j in everything]), has_aux=True)(tangents, *x)
        pushed, over_forward = (*pushed, found), over_forward + row
    return (pulled, over_reverse), (pushed, over_forward)
