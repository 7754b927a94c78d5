"""Small models that interpolate and filter, with the objects made and kept in the usual places."""

from dataclasses import dataclass

import numpy as np
from scipy import interpolate, signal

from case import case

KNOTS = np.linspace(0.0, 3.0, 8)
DRAG = interpolate.interp1d(KNOTS, 0.2 + 0.1 * KNOTS**2, bounds_error=False, fill_value=(0.2, 1.1))
SAMPLE_RATE, CUTOFF = 100.0, 12.0
TRACE = np.sin(np.arange(48.0) ** 1.5)


def heights():
    return (np.cos(KNOTS) + 2,)


@case(heights, grad=(0,), exact=False)
def interpolators_are_called_on_numbers_in_a_loop(thrust):
    push, speed = interpolate.PchipInterpolator(KNOTS, thrust), 0.0
    for step in range(6):
        speed += 0.2 * (push(0.21 * step) - float(DRAG(speed)) * speed)
    return speed


@case(heights, grad=(0,), exact=False, native=False)
def a_spline_is_made_anew_in_each_iteration(profile):
    spline = interpolate.CubicSpline(KNOTS, profile)
    for _ in range(int(profile[0] + 0.5)):
        spline = interpolate.CubicSpline(KNOTS, spline(0.9 * KNOTS) + 0.1 * spline(KNOTS, 1))
    return spline(1.3)


@dataclass
class Material:
    stiffness: object
    loss: object


def materials(count):
    x = np.linspace(0, 3, count)
    made = Material(interpolate.make_interp_spline(x, np.exp(x)), np.polynomial.Legendre(x, [0, 3]))
    return lambda: (np.array([0.4, 1.7]), made)


@case(materials(6), materials(9), grad=(0,), exact=False, native=False)
def interpolators_are_passed_in(strain, material):
    return material.stiffness(strain) * material.loss.deriv()(strain)


@case(heights, exact=False, graph=False, native=False)
def an_interpolator_that_reaches_python_is_a_real_one(values):
    spline = interpolate.CubicSpline(KNOTS, values - 2)
    table = interpolate.interp1d(KNOTS, values, "quadratic")
    table.fill_value, table.bounds_error = 7.0, False
    series = np.polynomial.Chebyshev.fit(KNOTS, values, 3)
    return spline.roots(), table([1.0, 9.0]), series.trim(0.1).coef, str(np.poly1d(values[:2]))


@case(lambda: (np.array([0.8, 0.3]),), grad=(0,), exact=False, native=False)
def a_filter_is_designed_from_settings_and_run_in_blocks(gains):
    b, a = signal.butter(2, CUTOFF / (SAMPLE_RATE / 2))
    state, energy = signal.lfilter_zi(b, a) * gains[1], 0.0
    for block in TRACE.reshape(4, 12):
        filtered, state = signal.lfilter(b, a, np.tanh(gains[0] * block), zi=state)
        energy += filtered @ filtered
    return energy
