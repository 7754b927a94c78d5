"""The kinds of work under `jax.jit`. Those that write no argument are compiled as they stand."""

import jax
import jax.numpy as jnp
from jax import lax

import array_kinds
from .jax_workloads import on_host


def diffuse(u, steps):
    def step(_, u):
        return u + jnp.pad(0.2 * (u[:-2] - 2.0 * u[1:-1] + u[2:]), 1)

    return (lax.fori_loop(0, steps, step, u),)


def fdtd(ex, ey, hz, steps):
    def step(_, fields):
        ex, ey, hz = fields
        ey -= jnp.pad(0.5 * (hz[1:, :] - hz[:-1, :]), ((1, 0), (0, 0)))
        ex -= jnp.pad(0.5 * (hz[:, 1:] - hz[:, :-1]), ((0, 0), (1, 0)))
        curl = ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1]
        return ex, ey, hz - jnp.pad(0.7 * curl, (0, 1))

    return lax.fori_loop(0, steps, step, (ex, ey, hz))


def deposit(grid, x):
    cell = x.astype(jnp.int64)
    share = x - cell
    return (grid.at[cell].add(1.0 - share).at[cell + 1].add(share),)


def layer_norm(x, gain):
    centred = x - x.mean(axis=-1, keepdims=True)
    return gain * centred / jnp.sqrt((centred * centred).mean(axis=-1, keepdims=True) + 1e-5)


def in_place(function):
    """The function gives the new values of its first arguments."""
    jitted = jax.jit(function)

    def call(*args):
        for array, new in zip(args, jitted(*args), strict=False):
            array[...] = new

    return call


PURE = {
    "limited_diffusion": array_kinds.limited_diffusion,
    "normal_product": array_kinds.normal_product,
    "small_products": array_kinds.small_products,
    "softmax": jax.nn.softmax,
    "layer_norm": layer_norm,
}
WRITING = {"diffuse": diffuse, "fdtd": fdtd, "deposit": deposit}


def variants(name):
    if name in PURE:
        return [on_host(jax.jit(PURE[name]))]
    return [in_place(WRITING[name])] if name in WRITING else []
