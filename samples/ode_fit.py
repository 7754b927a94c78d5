"""Fit an epidemic model to reported cases, and find the day on which contacts were cut.

    python samples/ode_fit.py [--plot ode_fit.png]

The model is plain SciPy. `value_and_grad` gives L-BFGS its gradients, and `hessian` the error bars.
"""

import argparse

import numpy as np
from scipy import stats
from scipy.integrate import solve_ivp
from scipy.optimize import minimize

from tostatic import hessian, value_and_grad

POPULATION, INCUBATION, ILLNESS = 1e6, 4.0, 6.0  # People, and days.
DAYS = np.arange(121.0)
NAMES = "contacts before", "contacts after", "day of the cut", "first cases"
TRUTH, GUESS = np.array([0.55, 0.11, 42.3, 12.0]), np.array([0.4, 0.2, 30.0, 50.0])


def seir(t, y, before, after, day):
    susceptible, exposed, infectious, _ = y
    infections = (before if t < day else after) * susceptible * infectious / POPULATION
    onsets = exposed / INCUBATION
    return [-infections, infections - onsets, onsets - infectious / ILLNESS, onsets]


def daily_cases(parameters):
    before, after, day, first = parameters
    start, span = [POPULATION - first, first, 0, 0], (DAYS[0], DAYS[-1])
    solution = solve_ivp(seir, span, start, t_eval=DAYS, args=(before, after, day), rtol=1e-9)
    return np.diff(solution.y[3])


def loss(logarithms, reported):
    return -stats.poisson.logpmf(reported, daily_cases(np.exp(logarithms))).sum()


def reports():
    return np.random.default_rng(0).poisson(daily_cases(TRUTH))


def fit(reported):
    """SciPy's result, whose `x` holds the logarithms of the parameters."""
    bounds = [(each - 2, each + 1) for each in np.log(GUESS)]
    both, options = value_and_grad(loss), {"ftol": 1e-13}
    return minimize(both, np.log(GUESS), reported, jac=True, bounds=bounds, options=options)


def plot(reported, found, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3), layout="constrained")
    ax = figure.subplots()
    ax.plot(DAYS[1:], reported, ".", color="0.3", markersize=4, label="reported")
    ax.plot(DAYS[1:], daily_cases(GUESS), "--", color="C1", label="first guess")
    ax.plot(DAYS[1:], daily_cases(found), color="C0", label="fit")
    ax.axvline(found[2], color="C0", linewidth=0.8, linestyle=":", label="fitted day of the cut")
    ax.set(xlabel="day", ylabel="new cases", yscale="log", xlim=(0, DAYS[-1]))
    ax.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=90)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--plot", metavar="FILE", help="draw the data and the fit (matplotlib)")
    options = parser.parse_args(argv)
    reported = reports()
    result = fit(reported)
    print(f"{result.nfev} gradients")
    found = np.exp(result.x)
    errors = found * np.sqrt(np.diag(np.linalg.inv(hessian(loss)(result.x, reported))))
    for name, value, error, truth in zip(NAMES, found, errors, TRUTH):
        print(f"{name:16} {value:8.4f} +- {error:6.4f}  (truth {truth})")
    if options.plot:
        plot(reported, found, options.plot)


if __name__ == "__main__":
    main()
