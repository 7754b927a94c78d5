"""Recover a hidden velocity model from recorded waves, with SciPy's L-BFGS.

    python samples/waveform_inversion.py [--iterations 40] [--plot inversion.png]

The simulation is the plain NumPy of `workloads/acoustic_wave.py`; `value_and_grad` does the rest.
"""

import argparse
import itertools
import time

import numpy as np
from scipy.optimize import minimize

from tostatic import to_static, value_and_grad
from workloads import acoustic_wave

DEPTH, WIDTH, SPACING = 56, 84, 10.0  # Cells, and metres for each.
STEPS, STEP = 360, 1.6e-3


def models():
    """The truth and a smooth first guess, in km/s."""
    z, x = np.indices((DEPTH, WIDTH))
    start = 2.0 + 0.6 * z / DEPTH
    truth = start.copy()
    truth[np.hypot(z - 20, x - 26) < 9] += 0.25
    truth[(abs(z - 34) < 6) & (abs(x - 58) < 12)] -= 0.25
    truth[(abs(z + 0.2 * x - 27) < 2) & (x > 46) & (x < 76)] += 0.2
    return truth, start


def survey():
    """A Ricker pulse, receivers all around the model, and a source at every 17th of them."""
    a = (np.pi * 16.0 * (np.arange(STEPS) * STEP - 0.07)) ** 2
    top = [(1, x) for x in range(1, WIDTH - 2, 2)]
    right = [(z, WIDTH - 2) for z in range(1, DEPTH - 2, 2)]
    opposite = [(DEPTH - 1 - z, WIDTH - 1 - x) for z, x in top + right]
    receivers = np.array(top + right + opposite)
    return (1 - 2 * a) * np.exp(-a), receivers[4::17, None], receivers


def residual(velocity, pulse, source, receivers, observed):
    return acoustic_wave.run(1000 * velocity, pulse, source, receivers, observed, STEP, SPACING)[0]


def misfit(cells, pulse, source, receivers, observed):
    velocity = cells.reshape(DEPTH, WIDTH)
    return 0.5 * np.sum(residual(velocity, pulse, source, receivers, observed) ** 2)


def invert(truth, start, iterations):
    pulse, sources, receivers = survey()
    silence = np.zeros((STEPS, len(receivers)))
    record = to_static(residual)
    shots = [(source, record(truth, pulse, source, receivers, silence)) for source in sources]
    one_shot = value_and_grad(misfit)

    def objective(cells):
        found = [one_shot(cells, pulse, source, receivers, traces) for source, traces in shots]
        return sum(value for value, _ in found), sum(gradient for _, gradient in found)

    first, began, count = objective(start.ravel())[0], time.perf_counter(), itertools.count(1)

    def report(intermediate_result):
        error = np.std(intermediate_result.x - truth.ravel()) / np.std(start - truth)
        print(
            f"iteration {next(count):3}  misfit {intermediate_result.fun / first:8.3%}"
            f"  model error {error:6.1%}  {time.perf_counter() - began:5.1f} s",
            flush=True,
        )

    found = minimize(
        objective,
        start.ravel(),
        jac=True,
        method="L-BFGS-B",
        bounds=[(1.5, 3.2)] * start.size,
        callback=report,
        options={"maxiter": iterations},
    )
    return found.x.reshape(start.shape)


def plot(panels, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 2.9), layout="constrained")
    axes = figure.subplots(1, len(panels), sharey=True)
    extent = (0, WIDTH * SPACING, DEPTH * SPACING, 0)
    for ax, (title, model) in zip(axes, panels.items()):
        image = ax.imshow(model, vmin=2.0, vmax=2.6, extent=extent)
        ax.set(title=title, xlabel="distance (m)")
    axes[0].set_ylabel("depth (m)")
    figure.colorbar(image, ax=axes, label="velocity (km/s)", shrink=0.85)
    figure.savefig(path, dpi=100)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--iterations", type=int, default=40)
    parser.add_argument("--plot", metavar="FILE", help="draw truth, start and result (matplotlib)")
    options = parser.parse_args(argv)
    truth, start = models()
    result = invert(truth, start, options.iterations)
    if options.plot:
        title = f"After {options.iterations} iterations"
        plot({"Truth": truth, "Start": start, title: result}, options.plot)


if __name__ == "__main__":
    main()
