"""Tuned float64 JAX ports of three workloads, taking the workloads' own arguments."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from workloads.acoustic_wave import sponge

jax.config.update("jax_enable_x64", True)


# --- acoustic_wave


def laplacian(p, h):
    return jnp.pad(
        (
            -5.0 * p[2:-2, 2:-2]
            + 4.0 / 3.0 * (p[1:-3, 2:-2] + p[3:-1, 2:-2] + p[2:-2, 1:-3] + p[2:-2, 3:-1])
            - 1.0 / 12.0 * (p[:-4, 2:-2] + p[4:, 2:-2] + p[2:-2, :-4] + p[2:-2, 4:])
        )
        / h**2,
        2,
    )


def acoustic_run(vel, wavelet, src, rec, observed, dt=1e-3, h=10.0, nb=12):
    v = jnp.pad(vel, nb, mode="edge")
    damp = sponge(v.shape, nb)
    c2 = (v * dt) ** 2
    sz, sx = (src + nb).T
    rz, rx = (rec + nb).T

    def step(state, amp):
        prev, cur = state
        nxt = 2.0 * cur - prev + c2 * laplacian(cur, h)
        nxt = nxt.at[sz, sx].add(c2[sz, sx] * amp)
        nxt *= damp
        cur *= damp
        return (cur, nxt), nxt[rz, rx]

    (_, cur), traces = lax.scan(step, (jnp.zeros_like(v), jnp.zeros_like(v)), wavelet, unroll=2)
    return traces - observed, cur[nb:-nb, nb:-nb]


def acoustic_loss(vel, wavelet, src, rec, observed, dt=1e-3, h=10.0, nb=12):
    residual, _ = acoustic_run(vel, wavelet, src, rec, observed, dt, h, nb)
    return 0.5 * jnp.sum(residual**2)


# --- american_option


def thomas(lower, diag, upper, rhs):
    return lax.linalg.tridiagonal_solve(
        lower.at[0].set(0.0), diag, upper.at[-1].set(0.0), rhs[:, None]
    )[:, 0]


def option_run(sigma, rates, spots, quotes, strike=100.0, maturity=1.0, s_max=300.0):
    s, ds = jnp.linspace(0.0, s_max, sigma.size, retstep=True)
    dt = maturity / rates.size
    payoff = jnp.maximum(strike - s, 0.0)
    j = s[1:-1] / ds
    diffusion = 0.5 * (sigma[1:-1] * j) ** 2

    def step(value, n):
        r = rates[n]
        theta = jnp.where(n >= rates.size - 2, 1.0, 0.5)
        a = dt * (diffusion - 0.5 * r * j)
        b = -dt * (2 * diffusion + r)
        c = dt * (diffusion + 0.5 * r * j)
        rhs = value[1:-1] + (1 - theta) * (a * value[:-2] + b * value[1:-1] + c * value[2:])
        rhs = rhs.at[0].add(theta * a[0] * strike)
        value = value.at[1:-1].set(thomas(-theta * a, 1 - theta * b, -theta * c, rhs))
        exercise = (value < payoff) & (payoff > 0)
        return jnp.where(exercise, payoff, value), jnp.max(s, where=exercise, initial=0.0)

    value, frontier = lax.scan(
        jax.checkpoint(step, prevent_cse=False), payoff, jnp.arange(rates.size), reverse=True
    )
    return jnp.interp(spots, s, value) - quotes, frontier


def option_loss(sigma, rates, spots, quotes, strike=100.0, maturity=1.0, s_max=300.0):
    error, _ = option_run(sigma, rates, spots, quotes, strike, maturity, s_max)
    return error @ error + 10.0 * jnp.sum(jnp.diff(sigma) ** 2)


# --- pic_plasma


def shape_function(x, dx, cells):
    centre = jnp.rint(x / dx)
    d = x / dx - centre
    index = (centre.astype(jnp.int64) + jnp.array([[-1], [0], [1]])) % cells
    weight = jnp.stack([0.5 * (0.5 - d) ** 2, 0.75 - d**2, 0.5 * (0.5 + d) ** 2])
    return index, weight


def solve_field(rho, dx):
    k = 2 * jnp.pi * jnp.fft.rfftfreq(rho.size, d=dx)
    spectrum = jnp.fft.rfft(rho)
    spectrum = spectrum.at[0].set(0).at[1:].divide(1j * k[1:])
    return jnp.fft.irfft(spectrum, n=rho.size)


def pic_run(x, v, cells, steps, length=4 * jnp.pi, dt=0.1):
    dx = length / cells
    charge = length / x.size

    def step(state, _):
        x, v, _ = state
        index, weight = shape_function(x, dx, cells)
        rho = jnp.ones(cells)
        for idx, w in zip(index, weight):
            rho = rho.at[idx].add(-charge * w / dx)
        field = solve_field(rho, dx)
        v -= dt * sum(field[idx] * w for idx, w in zip(index, weight))
        x += dt * v
        x = jnp.where(x < 0, x + length, x)
        x = jnp.where(x >= length, x - length, x)
        return (x, v, field), 0.5 * dx * jnp.dot(field, field)

    (x, v, field), energy = lax.scan(
        jax.checkpoint(step, prevent_cse=False), (x, v, jnp.zeros(cells)), length=steps
    )
    return energy, field, x, v


def pic_loss(x, v, cells, steps, length=4 * jnp.pi, dt=0.1):
    energy, *_ = pic_run(x, v, cells, steps, length, dt)
    return energy.mean()


pic_steps = jax.jit(pic_run, static_argnums=(2, 3))


def pic_in_place(x, v, cells, steps):
    energy, field, x[:], v[:] = pic_steps(x, v, cells, steps)
    return energy, field


RUNS = {
    "acoustic_wave": jax.jit(acoustic_run),
    "american_option": jax.jit(option_run),
    "pic_plasma": pic_in_place,
}
LOSSES = {  # each with its static arguments
    "acoustic_wave": (acoustic_loss, ()),
    "american_option": (option_loss, ()),
    "pic_plasma": (pic_loss, (2, 3)),
}


def on_host(function):
    """Wait for JAX's asynchronous results, as NumPy arrays."""
    return lambda *args: jax.tree.map(np.asarray, function(*args))


def variants(name):
    return [on_host(RUNS[name])] if name in RUNS else []


def gradient_variants(name, argnums):
    if name not in LOSSES:
        return []
    loss, static = LOSSES[name]
    return [on_host(jax.jit(jax.value_and_grad(loss, argnums), static_argnums=static))]
