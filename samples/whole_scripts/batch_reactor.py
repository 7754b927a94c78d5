"""Cooled batch reactor with a network of Arrhenius reactions read from strings. RK4 with step
doubling picks the time step; a scan over jacket temperatures writes one trace file each and reports
the best yield.
"""

import os
import tempfile
import traceback

import numpy as np

R_GAS = 8.314


class Reaction:
    def __init__(self, equation, k_ref, activation, heat, species):
        left, right = (
            [species.index(s.strip()) for s in side.split("+")] for side in equation.split("->")
        )
        self.reactants, self.k_ref, self.activation = left, k_ref, activation
        self.change = np.zeros(len(species) + 1)
        np.add.at(self.change, left, -1)
        np.add.at(self.change, right, 1)
        self.change[-1] = heat

    def rate(self, y):
        r = self.k_ref * np.exp(-self.activation / R_GAS * (1 / y[-1] - 1 / 330.0))
        for i in self.reactants:
            r *= y[i]
        return r


def rk4(f, y, dt):
    k1 = f(y)
    k2 = f(y + 0.5 * dt * k1)
    k3 = f(y + 0.5 * dt * k2)
    return y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + f(y + dt * k3))


def integrate(reactions, y, jacket, t_end, tol, trace):
    def rhs(y):
        dy = sum(r.rate(y) * r.change for r in reactions)
        dy[-1] -= 0.3 * (y[-1] - jacket)
        return dy

    t, dt, accepted, hottest = 0.0, 0.01, 0, y[-1]
    while t < t_end:
        h = min(dt, t_end - t)
        coarse, fine = rk4(rhs, y, h), rk4(rhs, rk4(rhs, y, h / 2), h / 2)
        error = np.max(np.abs(fine - coarse) / (np.abs(fine) + 1e-2))
        if error > tol:
            dt = h / 2
            if dt < 1e-10:
                raise FloatingPointError("the step size collapsed")
            continue
        t, y, accepted, hottest = t + h, fine, accepted + 1, max(hottest, fine[-1])
        if error < tol / 20:
            dt *= 1.3
        if accepted % 25 == 0:
            trace.write(f"{t:.4g},{y[3]:.3g},{y[-1]:.4g}\n")
    return y, hottest, accepted


def run(species, mechanism, charge, jackets, t_end):
    reactions = [Reaction(*row, species) for row in mechanism]
    results, traces = [], {}
    with tempfile.TemporaryDirectory() as folder:
        for jacket in jackets:
            name = f"trace_{jacket:.1f}K.csv"
            trace = open(os.path.join(folder, name), "w+")
            try:
                y0 = np.array([charge.get(s, 0.0) for s in species] + [300.0])
                y, hottest, steps = integrate(reactions, y0, jacket, t_end, 1e-7, trace)
                results.append([y[species.index("P")], hottest, steps])
                trace.seek(0)
                traces[name] = trace.read()
            except FloatingPointError:
                traceback.print_exc()
                results.append([np.nan, np.nan, 0])
            finally:
                trace.close()
    import statistics

    results = np.array(results)
    best = int(np.nanargmax(results[:, 0]))
    print(f"best yield {results[best, 0]:.3g} mol/L at {jackets[best]:.4g} K")
    print(f"median number of steps: {statistics.median_low(results[:, 2].tolist()):.0f}")
    return results, traces


def inputs(size):
    n, t_end = {"small": (2, 2.0), "full": (12, 60.0)}[size]
    mechanism = [
        ("A + B -> C", 0.5, 42e3, 14.0),
        ("C -> A + B", 0.6, 50e3, -14.0),
        ("C -> P", 0.2, 55e3, 9.0),
        ("P + B -> W", 0.01, 75e3, 12.0),
        ("A + A -> W", 0.006, 60e3, 5.0),
    ]
    return list("ABCPW"), mechanism, {"A": 2.0, "B": 2.4}, np.linspace(305, 350, n).tolist(), t_end
