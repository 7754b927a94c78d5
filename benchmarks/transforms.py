"""`jacobian`, `hessian`, `vmap` and `grad` on the jobs that people use them for, beside JAX."""

import numpy as np

from harness import Contest
from tostatic import grad, hessian, jacobian, to_static, value_and_grad, vmap

# --- An ODE fit: a food chain of three species, with six rates, by fixed steps of RK4


def food_chain(y, rates):
    grass, hare, lynx = y
    a1, b1, a2, b2, d1, d2 = rates
    grazed, hunted = a1 * grass / (1 + b1 * grass) * hare, a2 * hare / (1 + b2 * hare) * lynx
    return np.array([grass * (1 - grass) - grazed, grazed - hunted - d1 * hare, hunted - d2 * lynx])


def rk4(slope, y, given, dt):
    k1 = slope(y, given)
    k2 = slope(y + dt / 2 * k1, given)
    k3 = slope(y + dt / 2 * k2, given)
    k4 = slope(y + dt * k3, given)
    return y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def residuals(rates, y, observed):
    path = np.empty_like(observed)
    for step in range(len(observed)):
        y = rk4(food_chain, y, rates, 0.05)
        path[step] = y
    return (path - observed).ravel()


def ode_inputs(rng, by):
    rates = np.array([5, 3, 0.1, 2, 0.4, 0.01])
    return rates, np.array([0.8, 0.2, 8]), rng.random((2000 // by, 3))


def final_state(rates, y):
    for _ in range(200):
        y = rk4(food_chain, y, rates, 0.05)
    return y


def ensemble_inputs(rng, by):
    rates, y, _ = ode_inputs(rng, by)
    return rates * rng.uniform(0.9, 1.1, (1000 // by, 6)), y


# --- iLQR: the expansions of a cart-pole's dynamics and cost along a trajectory


def cart_pole(x, u):
    _, angle, speed, spin = x
    sin, cos = np.sin(angle), np.cos(angle)
    push = (u[0] + 0.05 * spin**2 * sin) / 1.1
    turn = (9.81 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
    return np.array([speed, spin, push - 0.05 * turn * cos / 1.1, turn])


def advance(x, u):
    return rk4(cart_pole, x, u, 0.02)


def cost(x, u):
    tip = np.array([x[0] + np.sin(x[1]), np.cos(x[1]) - 1])
    return np.sqrt(0.1 + tip @ tip) + 0.01 * x[2:] @ x[2:] + 0.1 * np.cosh(u[0] / 5)


def expansions(x, u):
    both = 0, 1
    return jacobian(advance, both)(x, u), grad(cost, both)(x, u), hessian(cost, both)(x, u)


def trajectory_inputs(rng, by):
    return rng.standard_normal((500 // by, 4)), rng.standard_normal((500 // by, 1))


# --- A perceptron: the gradient for each sample, and that of the mean


def sample_loss(layers, x, label):
    for weights, bias in layers[:-1]:
        x = np.tanh(weights @ x + bias)
    scores = layers[-1][0] @ x + layers[-1][1]
    return np.log(np.exp(scores).sum()) - scores[label]


def batch_loss(layers, xs, labels):
    return vmap(sample_loss, (None, 0, 0))(layers, xs, labels).mean()


def perceptron_inputs(rng, by):
    shapes = (64, 32), (64, 64), (10, 64)
    layers = tuple((rng.normal(0, 0.2, shape), rng.normal(0, 0.2, shape[0])) for shape in shapes)
    return layers, rng.standard_normal((256 // by, 32)), rng.integers(0, 10, 256 // by)


# --- A GRU


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gru_loss(p, xs, targets):
    h, total = np.zeros((xs.shape[1], len(p["bz"]))), 0.0
    for step in range(len(xs)):
        x = xs[step]
        z = sigmoid(x @ p["wz"] + h @ p["uz"] + p["bz"])
        r = sigmoid(x @ p["wr"] + h @ p["ur"] + p["br"])
        h = (1 - z) * h + z * np.tanh(x @ p["wh"] + (r * h) @ p["uh"] + p["bh"])
        total += np.mean((h @ p["out"] - targets[step]) ** 2)
    return total


def gru_inputs(rng, by):
    shapes = {"b": (64,), "u": (64, 64), "w": (16, 64)}
    p = {kind + gate: rng.normal(0, 0.1, shapes[kind]) for kind in "buw" for gate in "hrz"}
    p = dict(sorted((p | {"out": rng.normal(0, 0.1, 64)}).items()))  # JAX sorts the keys.
    return p, rng.standard_normal((100 // by, 32, 16)), rng.standard_normal((100 // by, 32))


# --- The Hessian of a logistic regression


def log_likelihood(w, xs, ys):
    scores = xs @ w
    return np.sum(np.logaddexp(0, scores) - ys * scores) + 0.5 * w @ w


def regression_inputs(rng, by):
    xs = rng.standard_normal((2000 // by, 100))
    return rng.normal(0, 0.1, 100), xs, rng.integers(0, 2, len(xs)) * 1.0


JOBS = {  # What gives the compiled function, and what gives its arguments.
    "ODE fit: jacobian": (lambda: jacobian(residuals), ode_inputs),
    "ODE ensemble: vmap": (lambda: vmap(final_state, (0, None)), ensemble_inputs),
    "iLQR: vmap of jacobian, grad and hessian": (lambda: vmap(expansions), trajectory_inputs),
    "per-sample gradients: vmap of grad": (
        lambda: vmap(grad(sample_loss), (None, 0, 0)),
        perceptron_inputs,
    ),
    "mean loss: grad of vmap": (lambda: grad(batch_loss), perceptron_inputs),
    "GRU: value_and_grad": (lambda: value_and_grad(gru_loss), gru_inputs),
    "logistic regression: hessian": (lambda: hessian(log_likelihood), regression_inputs),
}


def job(name, size):
    """JAX must give the same outcome."""
    make, inputs = JOBS[name]
    args = inputs(np.random.default_rng(0), 1 if size == "full" else 10)
    contest = Contest(to_static(make(), full_graph=True, backend="native"), args)
    jax = contest.peer("jax_transforms", name.partition(":")[0])
    is_measured = isinstance(jax, float)
    return {
        "tostatic (ms)": contest.seconds * 1e3,
        "JAX port (ms)": contest.seconds / jax * 1e3 if is_measured else jax,
        "JAX / tostatic (ratio)": 1 / jax if is_measured else None,
    }
