"""Float64 JAX ports of the jobs in `transforms.py`: jitted, with `scan` for the loops over time."""

import jax
import jax.numpy as jnp
from jax import lax

from .jax_workloads import on_host


def food_chain(y, rates):
    grass, hare, lynx = y
    a1, b1, a2, b2, d1, d2 = rates
    grazed, hunted = a1 * grass / (1 + b1 * grass) * hare, a2 * hare / (1 + b2 * hare) * lynx
    return jnp.stack(
        [grass * (1 - grass) - grazed, grazed - hunted - d1 * hare, hunted - d2 * lynx]
    )


def rk4(slope, y, given, dt):
    k1 = slope(y, given)
    k2 = slope(y + dt / 2 * k1, given)
    k3 = slope(y + dt / 2 * k2, given)
    k4 = slope(y + dt * k3, given)
    return y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def residuals(rates, y, observed):
    def step(y, _):
        y = rk4(food_chain, y, rates, 0.05)
        return y, y

    return (lax.scan(step, y, length=len(observed))[1] - observed).ravel()


def final_state(rates, y):
    return lax.fori_loop(0, 200, lambda _, y: rk4(food_chain, y, rates, 0.05), y)


def cart_pole(x, u):
    _, angle, speed, spin = x
    sin, cos = jnp.sin(angle), jnp.cos(angle)
    push = (u[0] + 0.05 * spin**2 * sin) / 1.1
    turn = (9.81 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
    return jnp.stack([speed, spin, push - 0.05 * turn * cos / 1.1, turn])


def advance(x, u):
    return rk4(cart_pole, x, u, 0.02)


def cost(x, u):
    tip = jnp.stack([x[0] + jnp.sin(x[1]), jnp.cos(x[1]) - 1])
    return jnp.sqrt(0.1 + tip @ tip) + 0.01 * x[2:] @ x[2:] + 0.1 * jnp.cosh(u[0] / 5)


def expansions(jacobian):
    both = 0, 1
    parts = jacobian(advance, both), jax.grad(cost, both), jax.hessian(cost, both)
    return lambda x, u: tuple(part(x, u) for part in parts)


def sample_loss(layers, x, label):
    for weights, bias in layers[:-1]:
        x = jnp.tanh(weights @ x + bias)
    scores = layers[-1][0] @ x + layers[-1][1]
    return jnp.log(jnp.exp(scores).sum()) - scores[label]


def batch_loss(layers, xs, labels):
    return jax.vmap(sample_loss, (None, 0, 0))(layers, xs, labels).mean()


def gru_loss(p, xs, targets):
    def step(h, given):
        x, target = given
        z = jax.nn.sigmoid(x @ p["wz"] + h @ p["uz"] + p["bz"])
        r = jax.nn.sigmoid(x @ p["wr"] + h @ p["ur"] + p["br"])
        h = (1 - z) * h + z * jnp.tanh(x @ p["wh"] + (r * h) @ p["uh"] + p["bh"])
        return h, jnp.mean((h @ p["out"] - target) ** 2)

    return lax.scan(step, jnp.zeros((xs.shape[1], len(p["bz"]))), (xs, targets))[1].sum()


def log_likelihood(w, xs, ys):
    scores = xs @ w
    return jnp.sum(jnp.logaddexp(0, scores) - ys * scores) + 0.5 * w @ w


VARIANTS = {  # The quickest of each job counts.
    "ODE fit": [jax.jacfwd(residuals)],
    "ODE ensemble": [jax.vmap(final_state, (0, None))],
    "iLQR": [jax.vmap(expansions(jacobian)) for jacobian in (jax.jacfwd, jax.jacrev)],
    "per-sample gradients": [jax.vmap(jax.grad(sample_loss), (None, 0, 0))],
    "mean loss": [jax.grad(batch_loss)],
    "GRU": [jax.value_and_grad(gru_loss)],
    "logistic regression": [jax.hessian(log_likelihood)],
}


def variants(name):
    return [on_host(jax.jit(function)) for function in VARIANTS[name]]
