"""Fresh arguments that the cases of several modules share."""

import numpy as np


def ramp():
    return (np.array([3.0, -1.0, 4.0, -1.5, 5.0, 9.0, -2.0]),)


def other_ramp():
    return (np.array([-2.0, -7.0, 1.0, 8.0, 2.5, 8.0]),)


def grid():
    return (np.arange(30.0).reshape(5, 6) - 11,)


def labels():
    return (np.random.default_rng(0).integers(-9, 30, 90),)


def forty():
    return (np.arange(40.0),)


def vectors():
    """Two vectors of six numbers between 0.5 and 1.5."""
    return tuple(np.random.default_rng(1).uniform(0.5, 1.5, (2, 6)).copy())


def six(dtype=float):
    """One array, where the functions above give a tuple of arguments."""
    return np.arange(6).astype(dtype)
