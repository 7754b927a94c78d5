"""Reflectance of an absorbing multilayer coating over wavelength and angle, by complex transfer
matrices. The loss scores the layer thicknesses and indices against a band-stop design
target."""

import numpy as np


def cos_inside(index, sin_outside):
    c = np.sqrt(1 - (sin_outside / index) ** 2 + 0j)
    c[(index * c).imag < 0] *= -1  # keep the decaying wave
    return c


def admittance(index, cos, polarisation):
    if polarisation == "s":
        return index * cos
    elif polarisation == "p":
        return index / cos
    raise ValueError("polarisation must be 's' or 'p', not %r" % polarisation)


def reflectance(thickness, index, wavelength, angle, polarisation, substrate=1.52):
    lam, theta = np.meshgrid(wavelength, np.deg2rad(angle))
    sin0 = np.sin(theta)
    total = np.zeros(lam.shape + (2, 2), dtype=complex)
    total[..., 0, 0] = total[..., 1, 1] = 1
    layer = np.empty_like(total)
    for d, n0 in zip(thickness, index):
        n = n0 + 8000.0 / lam**2 + 2e-3j
        cos = cos_inside(n, sin0)
        eta = admittance(n, cos, polarisation)
        phase = 2 * np.pi * n * d * cos / lam
        layer[..., 0, 0] = layer[..., 1, 1] = np.cos(phase)
        layer[..., 0, 1] = -1j * np.sin(phase) / eta
        layer[..., 1, 0] = -1j * np.sin(phase) * eta
        total = total @ layer

    eta0 = admittance(1.0, np.cos(theta), polarisation)
    eta_s = admittance(substrate, cos_inside(substrate, sin0), polarisation)
    b = total[..., 0, 0] + total[..., 0, 1] * eta_s
    c = total[..., 1, 0] + total[..., 1, 1] * eta_s
    r = (eta0 * b - c) / (eta0 * b + c)
    return np.abs(r) ** 2, r


def run(thickness, index, wavelength, angle):
    results = {pol: reflectance(thickness, index, wavelength, angle, pol) for pol in "sp"}
    (power_s, r_s), (power_p, r_p) = results["s"], results["p"]
    return 0.5 * (power_s + power_p), r_p * r_s.conj()


def loss(thickness, index, wavelength, angle):
    power, _ = run(thickness, index, wavelength, angle)
    wanted = np.zeros_like(power)
    wanted[:, (wavelength > 500) & (wavelength < 600)] = 1.0
    return np.mean(np.square(power - wanted))


GRAD = (0, 1)


def inputs(size):
    layers, colours, angles = {"small": (6, 30, 5), "full": (30, 600, 30)}[size]
    rng = np.random.default_rng(19)
    index = np.where(np.arange(layers) % 2 == 0, 2.3, 1.45)
    thickness = 550 / (4 * index) * rng.uniform(0.9, 1.1, layers)
    return thickness, index, np.linspace(400, 800, colours), np.linspace(0, 60, angles)
