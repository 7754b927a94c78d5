"""Spread the shots of a waveform inversion over a Dask cluster, and sum their gradients.

    python samples/dask_shots.py [--workers 2] [--iterations 10] [--scheduler ADDRESS]

Each worker compiles the gradient once, or finds it in the kernel cache, and uses one core.
"""

import argparse

import numpy as np
from distributed import Client, LocalCluster
from scipy.optimize import minimize

from tostatic import to_static, value_and_grad
from waveform_inversion import STEPS, misfit, models, residual, survey


def total(found):
    return sum(value for value, _ in found), sum(gradient for _, gradient in found)


def objective_on(client, truth):
    """The misfit of all shots, with its gradient. Their recorded traces stay on the workers."""
    pulse, sources, receivers = survey()
    silence = np.zeros((STEPS, len(receivers)))
    record, one_shot = to_static(residual), value_and_grad(misfit)
    shots = [(s, client.submit(record, truth, pulse, s, receivers, silence)) for s in sources]

    def objective(cells):
        found = [client.submit(one_shot, cells, pulse, s, receivers, seen) for s, seen in shots]
        return client.submit(total, found).result()

    return objective


def invert(client, iterations):
    truth, start = models()
    objective = objective_on(client, truth)
    first = objective(start.ravel())[0]
    found = minimize(
        objective,
        start.ravel(),
        jac=True,
        method="L-BFGS-B",
        bounds=[(1.5, 3.2)] * start.size,
        options={"maxiter": iterations},
    )
    return found.fun / first


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--iterations", type=int, default=10)
    parser.add_argument("--scheduler", help="a running cluster, whose workers can import samples/")
    options = parser.parse_args()
    cluster = options.scheduler or LocalCluster(
        n_workers=options.workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )
    with Client(cluster) as client:
        share = invert(client, options.iterations)
    print(f"misfit after {options.iterations} iterations: {share:.3%} of the first")
    if not options.scheduler:
        cluster.close()


if __name__ == "__main__":
    main()
