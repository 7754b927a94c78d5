"""2-D acoustic wave propagation with a sponge boundary, Ricker sources and a line of receivers.
The loss is the waveform-inversion misfit, differentiated for the velocity model and the wavelet."""

import numpy as np


def sponge(shape, width, strength=0.25):
    damp = np.ones(shape)
    for k in range(width):
        g = np.exp(-((strength * (width - k) / width) ** 2))
        damp[k, :] *= g
        damp[-k - 1, :] *= g
        damp[:, k] *= g
        damp[:, -k - 1] *= g
    return damp


def laplacian(p, h):
    lap = np.zeros_like(p)
    lap[2:-2, 2:-2] = (
        -5.0 * p[2:-2, 2:-2]
        + 4.0 / 3.0 * (p[1:-3, 2:-2] + p[3:-1, 2:-2] + p[2:-2, 1:-3] + p[2:-2, 3:-1])
        - 1.0 / 12.0 * (p[:-4, 2:-2] + p[4:, 2:-2] + p[2:-2, :-4] + p[2:-2, 4:])
    ) / h**2
    return lap


def run(vel, wavelet, src, rec, observed, dt=1e-3, h=10.0, nb=12):
    v = np.pad(vel, nb, mode="edge")
    damp = sponge(v.shape, nb)
    c2 = (v * dt) ** 2
    sz, sx = (src + nb).T
    rz, rx = (rec + nb).T

    prev = np.zeros_like(v)
    cur = np.zeros_like(v)
    traces = np.zeros((len(wavelet), len(rec)))
    for it, amp in enumerate(wavelet):
        nxt = 2.0 * cur - prev + c2 * laplacian(cur, h)
        nxt[sz, sx] += c2[sz, sx] * amp
        nxt *= damp
        cur *= damp
        traces[it] = nxt[rz, rx]
        prev, cur = cur, nxt
    return traces - observed, cur[nb:-nb, nb:-nb]


def loss(vel, wavelet, src, rec, observed, dt=1e-3, h=10.0, nb=12):
    residual, _ = run(vel, wavelet, src, rec, observed, dt, h, nb)
    return 0.5 * np.sum(residual**2)


GRAD = (0, 1)


def inputs(size):
    nz, nx, nt = {"small": (20, 28, 70), "full": (140, 240, 600)}[size]
    rng = np.random.default_rng(1)
    z, x = np.meshgrid(np.linspace(0, 1, nz), np.linspace(0, 1, nx), indexing="ij")
    vel = 1800 + 1400 * z + 400 * np.exp(-((z - 0.4) ** 2 + (x - 0.5) ** 2) / 0.01)
    vel += rng.normal(0, 10, vel.shape)
    a = (np.pi * 25.0 * (np.arange(nt) * 1e-3 - 0.04)) ** 2
    wavelet = (1 - 2 * a) * np.exp(-a)
    src = np.array([[2, nx // 4], [2, nx // 2], [2, 3 * nx // 4]])
    cols = np.arange(1, nx, 3)
    rec = np.column_stack([np.full_like(cols, 3), cols])
    observed = rng.normal(0, 0.5, (nt, len(rec)))
    return vel, wavelet, src, rec, observed
