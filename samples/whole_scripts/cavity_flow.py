"""Lid-driven cavity in vorticity / stream-function form with a CFL-limited time step. The centre-
line profile is updated in a live plot and the vorticity is checkpointed as the flow spins up.
"""

import os
import tempfile

import matplotlib

matplotlib.use("Agg")
import matplotlib.pyplot as plt
import numpy as np


def relax_stream(psi, omega, h, sweeps):
    for _ in range(sweeps):
        psi[1:-1, 1:-1] = 0.25 * (
            psi[2:, 1:-1]
            + psi[:-2, 1:-1]
            + psi[1:-1, 2:]
            + psi[1:-1, :-2]
            + h * h * omega[1:-1, 1:-1]
        )


def wall_vorticity(omega, psi, h, lid):
    omega[0, :] = -2 * psi[1, :] / h**2
    omega[-1, :] = -2 * psi[-2, :] / h**2 - 2 * lid / h
    omega[:, 0] = -2 * psi[:, 1] / h**2
    omega[:, -1] = -2 * psi[:, -2] / h**2


def run(config):
    n, t_end = config["n"], config["t_end"]
    try:
        cfl = config["cfl"]
    except KeyError:
        cfl = 0.4
    h, nu = 1.0 / (n - 1), 1.0 / config["reynolds"]
    y = np.linspace(0, 1, n)
    psi, omega = np.zeros((n, n)), np.zeros((n, n))
    if config["live_plot"]:
        fig, ax = plt.subplots(figsize=(3, 2))
        (line,) = ax.plot(np.zeros(n - 2), y[1:-1])

    t, step, energy = 0.0, 0, []
    with tempfile.TemporaryDirectory() as out:
        while t < t_end:
            lid = np.tanh(2 * t) * (1 + 0.2 * np.sin(0.7 * t))
            relax_stream(psi, omega, h, config["sweeps"])
            wall_vorticity(omega, psi, h, lid)
            u = (psi[2:, 1:-1] - psi[:-2, 1:-1]) / (2 * h)
            v = -(psi[1:-1, 2:] - psi[1:-1, :-2]) / (2 * h)
            dt = cfl / ((np.abs(u).max() + np.abs(v).max()) / h + 4 * nu / h**2)
            w = omega[1:-1, 1:-1]
            dwdx = np.where(u > 0, w - omega[1:-1, :-2], omega[1:-1, 2:] - w) / h
            dwdy = np.where(v > 0, w - omega[:-2, 1:-1], omega[2:, 1:-1] - w) / h
            lap = (
                omega[2:, 1:-1] + omega[:-2, 1:-1] + omega[1:-1, 2:] + omega[1:-1, :-2] - 4 * w
            ) / h**2
            w += dt * (nu * lap - u * dwdx - v * dwdy)
            t += dt
            step += 1
            energy.append(0.5 * np.mean(u**2 + v**2))

            if config["live_plot"] and step % config["plot_every"] == 0:
                line.set_xdata(u[:, n // 2 - 1])
                ax.set_title(f"t = {t:.3g}")
            if step % config["save_every"] == 0:
                np.save(os.path.join(out, f"omega_{step:06d}.npy"), omega)
                print(f"step {step:6d}  t = {t:.4g}  kinetic energy = {energy[-1]:.4g}")

        files = sorted(os.listdir(out))
        restart = np.load(os.path.join(out, files[-1]))

    result = {"psi": psi, "energy": np.array(energy), "files": files, "restart": restart}
    if config["live_plot"]:
        result["profile"], result["title"] = np.array(line.get_xdata()), ax.get_title()
        plt.close(fig)
    return result


def inputs(size):
    n, t_end, plot_every, save_every = {"small": (17, 1.4, 15, 25), "full": (49, 8.0, 150, 500)}[
        size
    ]
    return (
        {
            "n": n,
            "t_end": t_end,
            "reynolds": 150.0,
            "sweeps": 14,
            "live_plot": True,
            "plot_every": plot_every,
            "save_every": save_every,
        },
    )
