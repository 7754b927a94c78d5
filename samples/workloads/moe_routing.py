"""Mixture-of-experts layer with top-k routing and a capacity limit, then a label-smoothed
cross-entropy over the unpadded tokens plus a load-balancing penalty."""

import numpy as np


def softmax(z, axis=-1):
    e = np.exp(z - z.max(axis=axis, keepdims=True))
    e /= e.sum(axis=axis, keepdims=True)
    return e


def gelu(z):
    return 0.5 * z * (1 + np.tanh(np.sqrt(2 / np.pi) * (z + 0.044715 * z * z * z)))


def run(x, w_gate, w_up, w_down, w_head, labels, options):
    tokens, experts = x.shape[0], w_gate.shape[1]
    k = options["top_k"]
    capacity = int(np.ceil(options.get("capacity_factor", 1.0) * k * tokens / experts))

    gate = softmax(x @ w_gate)
    choice = np.argsort(gate, axis=1)[:, ::-1][:, :k]
    share = np.take_along_axis(gate, choice, axis=1)
    share = share / share.sum(axis=1, keepdims=True)

    y = x.copy()
    load = np.zeros(experts, dtype=int)
    for e in range(experts):
        rows, slot = np.nonzero(choice == e)
        rows, slot = rows[:capacity], slot[:capacity]
        if len(rows) == 0:
            continue
        y[rows] += share[rows, slot, None] * (gelu(x[rows] @ w_up[e]) @ w_down[e])
        load[e] = len(rows)

    real = labels >= 0
    log_p = np.log(softmax(y[real] @ w_head))
    eps = options.get("smoothing", 0.1)
    target = np.full_like(log_p, eps / (log_p.shape[1] - 1))
    target[np.arange(real.sum()), labels[real]] = 1 - eps
    balance = experts * np.dot(load / load.sum(), gate.mean(axis=0))
    return y, load, -(target * log_p).sum(axis=1).mean() + 0.01 * balance


def loss(x, w_gate, w_up, w_down, w_head, labels, options):
    *_, objective = run(x, w_gate, w_up, w_down, w_head, labels, options)
    return objective


GRAD = (1, 2, 3, 4)


def inputs(size):
    tokens, dim, experts, classes = {"small": (96, 12, 4, 7), "full": (36_000, 64, 16, 100)}[size]
    rng = np.random.default_rng(16)

    def weights(*shape):
        return rng.standard_normal(shape) / np.sqrt(shape[-2])

    x, w_gate = rng.standard_normal((2 * tokens, dim)), weights(dim, experts)
    ranked = np.sort(x @ w_gate, axis=1)
    x = x[ranked[:, -2] - ranked[:, -3] > 0.01][:tokens]  # no near-ties in the routing
    labels = rng.integers(0, classes, tokens)
    labels[rng.random(tokens) < 0.15] = -1
    return (
        x,
        w_gate,
        weights(experts, dim, 2 * dim),
        weights(experts, 2 * dim, dim),
        weights(dim, classes),
        labels,
        {"top_k": 2, "capacity_factor": 1.1},
    )
