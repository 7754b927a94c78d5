"""Loss and gradient: against NumPy's loss alone and against JAX, and how the cost scales."""

import copy

import numpy as np

import tostatic
from catalogue import SAMPLES
from harness import Contest, compiled, peak_megabytes
from measure import best_seconds, timed_call, verify


def verify_slope(loss, args, positions, gradients):
    """Hold each gradient against central differences of `loss` along a random line."""
    rng = np.random.default_rng(0)

    def shifted(position, step):
        moved = copy.deepcopy(args)
        moved[position][...] += step
        return loss(*moved)

    for position, gradient in zip(positions, gradients, strict=True):
        line = rng.standard_normal(gradient.shape) * np.abs(args[position]).max()
        slopes = (
            (shifted(position, h * line) - shifted(position, -h * line)) / (2 * h)
            for h in (1e-7, 1e-8, 1e-6, 1e-9, 1e-5, 1e-10)
        )
        if not any(abs(np.sum(gradient * line) - s) <= 1e-3 * abs(s) for s in slopes):
            raise ValueError(f"gradient {position} differs from finite differences")


def loss_and_gradient(name, size):
    sample = SAMPLES[name]
    args, loss = sample.inputs(size), compiled(sample.loss)
    plain = Contest(sample.loss, args)
    forward = plain.seconds / plain.speed_up(loss)

    contest = Contest(tostatic.value_and_grad(loss, argnums=sample.grad), args)
    (value, gradients), _ = contest.expected
    verify(value, plain.expected[0])
    verify_slope(loss, args, sample.grad, gradients)
    jax = contest.peer("jax_workloads", name, sample.grad, lookup="gradient_variants")
    ratio = plain.seconds / contest.seconds
    return {
        "NumPy, loss alone (ms)": plain.seconds * 1e3,
        "tostatic (x)": ratio,
        "JAX port (x)": jax * ratio if isinstance(jax, float) else jax,
        "tostatic, loss alone (ms)": forward * 1e3,
        "with gradient (ms)": contest.seconds * 1e3,
        "gradient / forward (ratio)": contest.seconds / forward,
    }


def running_sum(x):
    y = np.zeros(len(x))
    for i in range(1, len(x)):
        y[i] = 0.5 * y[i - 1] + x[i] * x[i]
    return y.sum()


def element_writes(n):
    gradient = tostatic.grad(compiled(running_sum))
    x = np.random.default_rng(0).random(n)
    gradient(x[:100])
    memory = peak_megabytes(gradient, (x,))
    expected = 2 * x * (2 - 0.5 ** np.arange(n)[::-1])
    expected[0] = 0.0
    verify(gradient(x), expected)
    return best_seconds(gradient, (x,)), memory


def long_wave(steps, **options):
    sample = SAMPLES["acoustic_wave"]
    loss = compiled(sample.loss)
    gradient = tostatic.grad(loss, argnums=sample.grad, **options)
    gradient(*sample.inputs("small"))
    vel, wavelet, src, rec, observed = sample.inputs("full")
    args = (vel, np.resize(wavelet, steps), src, rec, np.resize(observed, (steps, len(rec))))
    memory = peak_megabytes(gradient, args)
    seconds, (gradients, _) = timed_call(gradient, args)
    verify_slope(loss, args, sample.grad, gradients)
    return seconds, memory


def row_energy(table, rows):
    return (table[rows] ** 2).sum()


def sparse_rows(height):
    gradient = tostatic.grad(compiled(row_energy), sparse=(0,))
    rng = np.random.default_rng(0)
    table, rows = np.zeros((height, 16)), np.sort(rng.choice(height, 1000, replace=False))
    table[rows] = rng.random((len(rows), 16))
    gradient(table[:100], rows % 100)
    memory = peak_megabytes(gradient, (table, rows))
    found = gradient(table, rows)
    order = np.argsort(found.rows)
    verify((found.rows[order], found.values[order]), (rows, 2 * table[rows]))
    return best_seconds(lambda: gradient(table, rows), ()), memory


# Each takes a divisor of its size, and gives seconds and peak megabytes.
SCALING = {
    "10^5 single-element writes": lambda by: element_writes(10**5 // by),
    "10^6 single-element writes": lambda by: element_writes(10**6 // by),
    "10^7 single-element writes": lambda by: element_writes(10**7 // by),
    "acoustic_wave, 6000 steps": lambda by: long_wave(6000 // by),
    "acoustic_wave, 6000 steps, memory=200 MB": lambda by: long_wave(6000 // by, memory=2 * 10**8),
    "1000 rows of a table of 10^4": lambda by: sparse_rows(10**4 // by),
    "1000 rows of a table of 10^7": lambda by: sparse_rows(10**7 // by),
}


def scaling(name, size):
    seconds, memory = SCALING[name](1 if size == "full" else 10)
    return {"gradient (ms)": seconds * 1e3, "peak (MB)": memory}
