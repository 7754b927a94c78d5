"""Traces a bundle of rays through spherical lens surfaces, discarding those that miss, are
vignetted or totally reflected. Returns the surviving spots and their histogram; the loss is the
RMS spot radius."""

import numpy as np


def dot(a, b):
    return np.sum(a * b, axis=-1)


def intersect(pos, direction, curvature):
    f = curvature * dot(pos, pos) - 2 * pos[:, 2]
    g = direction[:, 2] - curvature * dot(pos, direction)
    disc = g**2 - curvature * f
    hit = disc > 0
    distance = np.zeros(len(pos))
    distance[hit] = f[hit] / (g[hit] + np.sqrt(disc[hit]))
    return pos + distance[:, None] * direction, hit


def refract(direction, normal, ratio):
    cos_in = dot(direction, normal)
    cos2_out = 1 - ratio**2 * (1 - cos_in**2)
    passes = cos2_out > 0
    cos2_out[~passes] = 1.0
    bent = ratio * direction + (np.sqrt(cos2_out) - ratio * cos_in)[:, None] * normal
    return bent, passes


def run(curvature, gap, glass, aperture, pupil, field_angle=3.0, bins=32):
    pos = np.c_[pupil, np.zeros(len(pupil))]
    tilt = np.radians(field_angle)
    direction = np.tile([0.0, np.sin(tilt), np.cos(tilt)], (len(pos), 1))
    n_before = 1.0
    for i, (c, n_after) in enumerate(zip(curvature, glass)):
        pos, alive = intersect(pos, direction, c)
        alive &= np.hypot(pos[:, 0], pos[:, 1]) <= aperture[i]
        normal = -c * pos
        normal[:, 2] += 1
        direction, passes = refract(direction, normal, n_before / n_after)
        alive = np.logical_and(alive, passes)
        pos, direction = pos[alive], direction[alive]
        pos[:, 2] -= gap[i]
        n_before = n_after

    spots = pos[:, :2] - direction[:, :2] * (pos[:, 2] / direction[:, 2])[:, None]
    spots -= spots.mean(axis=0)
    counts, _, _ = np.histogram2d(*spots.T, bins=bins, range=[[-1, 1], [-1, 1]])
    return spots, counts, np.sqrt(np.mean(dot(spots, spots)))


def loss(curvature, gap, glass, aperture, pupil, field_angle=3.0, bins=32):
    return run(curvature, gap, glass, aperture, pupil, field_angle, bins)[-1]


GRAD = (0, 1, 2)


def inputs(size):
    rays = {"small": 1000, "full": 360_000}[size]
    rng = np.random.default_rng(20)
    curvature = 1 / np.array([23.0, -420.0, -23.5, 21.0, 76.0, -19.0])
    gap = np.array([3.2, 6.1, 1.0, 4.8, 3.0, 43.0])
    glass = np.array([1.62, 1.0, 1.62, 1.0, 1.62, 1.0])
    aperture = np.array([6.0, 8.0, 7.0, 7.0, 8.0, 8.0])
    pupil = rng.uniform(-6.5, 6.5, (rays, 2))
    pupil = pupil[np.abs(np.hypot(*pupil.T) - aperture[0]) > 0.1]  # no rays grazing the stop
    return curvature, gap, glass, aperture, pupil
