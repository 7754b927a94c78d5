"""Gray-Scott reaction-diffusion on a periodic grid with a spatially varying feed rate.
Advances both fields in place and records the mean concentration as it goes."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Config:
    du: float = 0.16
    dv: float = 0.08
    kill: float = 0.062
    dt: float = 1.0
    steps: int = 100
    log_every: int = 10


def periodic_laplacian(a):
    out = -4.0 * a
    for axis in (0, 1):
        out += np.roll(a, 1, axis=axis) + np.roll(a, -1, axis=axis)
    return out


def run(u, v, feed, cfg):
    history = []
    for step in range(cfg.steps):
        reaction = u * v**2
        rate_u = cfg.du * periodic_laplacian(u) - reaction + feed * (1 - u)
        rate_v = cfg.dv * periodic_laplacian(v) + reaction - (feed + cfg.kill) * v
        u += cfg.dt * rate_u
        v += cfg.dt * rate_v
        np.clip(v, 0.0, 1.0, out=v)
        if step % cfg.log_every == 0:
            history.append((u.mean(), v.mean()))
    return u, v, np.array(history)


def loss(u, v, feed, cfg):
    _, v_end, history = run(u.copy(), v.copy(), feed, cfg)
    return np.mean((v_end - 0.2) ** 2) + 0.1 * history[:, 1].var()


GRAD = (0, 1, 2)


def inputs(size):
    n, steps = {"small": (24, 30), "full": (288, 300)}[size]
    rng = np.random.default_rng(2)
    y, x = np.ogrid[:n, :n]
    spots = (np.sin(2 * np.pi * x / 12) * np.sin(2 * np.pi * y / 24)) ** 2
    u = 0.9 - 0.45 * spots + 0.02 * rng.random((n, n))
    v = 0.03 + 0.25 * spots + 0.02 * rng.random((n, n))
    feed = 0.035 + 0.01 * rng.random((n, n))
    return u, v, feed, Config(steps=steps)
