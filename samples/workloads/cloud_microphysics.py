"""Warm-rain and ice microphysics on model columns: saturation adjustment, autoconversion,
accretion, rain evaporation and fall-out, by masked updates. The loss is for tuning the four
process rates."""

from collections import namedtuple

import numpy as np

Constants = namedtuple("Constants", "latent cp r_vapour freezing")
AIR = Constants(latent=2.5e6, cp=1004.0, r_vapour=461.5, freezing=273.15)


def saturation_ratio(temp, pressure):
    celsius = temp - AIR.freezing
    e = np.empty_like(temp)
    warm = celsius >= 0
    e[warm] = 611.2 * np.exp(17.62 * celsius[warm] / (243.12 + celsius[warm]))
    e[~warm] = 611.2 * np.exp(22.46 * celsius[~warm] / (272.62 + celsius[~warm]))
    return 0.622 * e / (pressure - 0.378 * e)


def run(temp, vapour, cloud, rain, pressure, tuning, steps, dt=20.0, cooling=2e-3):
    heating = AIR.latent / AIR.cp
    k_accrete, k_auto, k_dry, k_fall = tuning * (2.2, 1e-3, 4e-3, 14.0)
    surface = np.zeros(temp.shape[:-1])
    for _ in range(steps):
        temp -= cooling * dt
        qs = saturation_ratio(temp, pressure)
        slope = AIR.latent * qs / (AIR.r_vapour * temp**2)
        condensed = np.maximum((vapour - qs) / (1 + heating * slope), -cloud)
        vapour -= condensed
        cloud += condensed
        temp += heating * condensed

        to_rain = k_accrete * cloud * rain**0.875
        thick = cloud > 5e-4
        to_rain[thick] += k_auto * (cloud[thick] - 5e-4)
        to_rain = np.minimum(to_rain * dt, cloud)
        cloud -= to_rain
        rain += to_rain

        dried = np.where(vapour < qs, rain * -np.expm1(-k_dry * dt * (1 - vapour / qs)), 0.0)
        rain -= dried
        vapour += dried
        temp -= heating * dried

        falling = rain * np.clip(k_fall * rain**0.125 * dt / 500.0, 0.0, 0.9)
        rain -= falling
        rain[..., :-1] += falling[..., 1:]
        surface += falling[..., 0]
    return surface, np.count_nonzero(cloud > 1e-5, axis=-1)


def loss(temp, vapour, cloud, rain, pressure, tuning, steps, dt=20.0, cooling=2e-3):
    state = [a.copy() for a in (temp, vapour, cloud, rain)]
    surface, _ = run(*state, pressure, tuning, steps, dt=dt, cooling=cooling)
    return np.mean(np.log1p(1e3 * surface) ** 2)


GRAD = (3, 5)


def inputs(size):
    ny, nx, nz, steps = {"small": (5, 6, 16, 8), "full": (64, 80, 40, 24)}[size]
    rng = np.random.default_rng(17)
    z = np.linspace(0, 8000, nz)
    pressure = 1e5 * np.exp(-z / 8000)
    temp = 297 - 6.5e-3 * z + rng.normal(0, 0.8, (ny, nx, nz))
    vapour = saturation_ratio(temp, pressure) * rng.uniform(0.8, 1.1, temp.shape)
    cloud, rain = rng.uniform(1e-5, 1e-3, temp.shape), rng.uniform(5e-5, 3e-4, temp.shape)
    return temp, vapour, cloud, rain, pressure, np.array([1.1, 0.9, 1.2, 1.0]), steps
