"""The NumPy set-up around the time loops that are ported to both Numba and C."""

import numpy as np

from workloads.acoustic_wave import sponge


def acoustic_wave(propagate, vel, wavelet, src, rec, observed, dt=1e-3, h=10.0, nb=12):
    v = np.pad(vel, nb, mode="edge")
    c2 = (v * dt) ** 2
    fields = np.zeros((2, *v.shape))
    traces = np.empty((len(wavelet), len(rec)))
    propagate(fields, c2, sponge(v.shape, nb), wavelet, src + nb, rec + nb, traces, h**-2)
    return traces - observed, fields[len(wavelet) % 2, nb:-nb, nb:-nb]


def american_option(march, sigma, rates, spots, quotes, strike=100.0, maturity=1.0, s_max=300.0):
    s, ds = np.linspace(0.0, s_max, sigma.size, retstep=True)
    payoff = np.maximum(strike - s, 0.0)
    value, frontier = payoff.copy(), np.empty(rates.size)
    diffusion = 0.5 * (sigma * s / ds) ** 2
    scratch = np.zeros((2, s.size))
    march(value, frontier, scratch, s, payoff, diffusion, rates, maturity / rates.size, strike)
    return np.interp(spots, s, value) - quotes, frontier
