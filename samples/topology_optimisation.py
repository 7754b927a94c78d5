"""Find the stiffest bridge that a given amount of material can make.

    python samples/topology_optimisation.py [--iterations 120] [--plot topology.png]

The finite-element model is plain NumPy and SciPy. `value_and_grad` differentiates it through the
filter, the assembly and the sparse solve, so no sensitivity is derived by hand.
"""

import argparse
import time

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from tostatic import value_and_grad

HEIGHT, WIDTH, FRACTION = 50, 150, 0.35  # Elements, and the share of them that may be solid.


def element_stiffness(poisson=0.3):
    """Of a unit square in plane stress, by Gauss's rule with four points."""
    elastic = np.array([[1, poisson, 0], [poisson, 1, 0], [0, 0, (1 - poisson) / 2]])
    across, down = np.array([-1, 1, 1, -1]), np.array([-1, -1, 1, 1])
    stiffness, strain = np.zeros((8, 8)), np.zeros((3, 8))
    for x, y in zip(across / 3**0.5, down / 3**0.5):
        strain[0, ::2] = strain[2, 1::2] = across * (1 + down * y) / 2
        strain[1, 1::2] = strain[2, ::2] = down * (1 + across * x) / 2
        stiffness += strain.T @ elastic @ strain / (4 * (1 - poisson**2))
    return stiffness


def structure(height, width):
    """The places of the elements' entries, the free unknowns, and a load all along the deck."""
    nodes = np.arange((height + 1) * (width + 1)).reshape(height + 1, width + 1)
    corners = np.stack([nodes[:-1, :-1], nodes[:-1, 1:], nodes[1:, 1:], nodes[1:, :-1]], axis=-1)
    unknowns = (2 * corners[..., None] + [0, 1]).reshape(-1, 8)
    supports = 2 * nodes[-1, [0, 1, -2, -1], None] + [0, 1]
    load = np.zeros(2 * nodes.size)
    load[2 * nodes[0] + 1] = 1 / width
    places = np.repeat(unknowns, 8, axis=1).ravel(), np.tile(unknowns, 8).ravel()
    return places, np.setdiff1d(np.arange(len(load)), supports), load


def density(design, sharpness):
    """A blur sets the width of the thinnest strut, and a smooth step then makes it crisp."""
    blurred = ndimage.gaussian_filter(design, 1.5)
    return 0.5 + 0.5 * np.tanh(sharpness * (blurred - 0.5)) / np.tanh(sharpness / 2)


def compliance(design, sharpness, element, places, free, load):
    """The work that the load does. The cube makes material of half the density a poor choice."""
    young = 1e-6 + density(design, sharpness).ravel() ** 3
    stiffness = sparse.coo_array((np.outer(young, element).ravel(), places)).tocsc()
    return load[free] @ spsolve(stiffness[free][:, free], load[free])


def volume(design, sharpness):
    return density(design, sharpness).mean()


def improved(design, sharpness, gain, move=0.1):
    """The optimality criterion: material goes where it gains most. Bisection finds its price."""
    low, high = -40.0, 40.0
    for _ in range(30):
        price = (low + high) / 2
        step = design * np.sqrt(np.maximum(gain, 0) * np.exp(-price)) - design
        trial = np.clip(design + np.clip(step, -move, move), 1e-3, 1)
        low, high = (price, high) if volume(trial, sharpness) > FRACTION else (low, price)
    return trial


def optimise(iterations, shape=(HEIGHT, WIDTH)):
    """The density and the compliance at the start of each iteration."""
    model, design = (element_stiffness(), *structure(*shape)), np.full(shape, FRACTION)
    objective, constraint = value_and_grad(compliance), value_and_grad(volume)
    history, began = [], time.perf_counter()
    for count, sharpness in enumerate(np.geomspace(1, 8, iterations), 1):
        value, slope = objective(design, sharpness, *model)
        used, cost = constraint(design, sharpness)
        history.append((density(design, sharpness), value))
        design = improved(design, sharpness, -slope / cost)
        print(
            f"iteration {count:3}  compliance {value:8.3f}  volume {used:6.1%}"
            f"  {time.perf_counter() - began:5.1f} s",
            flush=True,
        )
    return history


def plot(history, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 1.5), layout="constrained")
    for ax, count in zip(figure.subplots(1, 3), (len(history) // 24, len(history) // 6, -1)):
        image, value = history[count]
        ax.imshow(image, cmap="gray_r", vmin=0, vmax=1)
        title = f"Iteration {count % len(history) + 1}: compliance {value:.1f}"
        ax.set(title=title, xticks=[], yticks=[])
    figure.savefig(path, dpi=90)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--iterations", type=int, default=120)
    parser.add_argument("--plot", metavar="FILE", help="draw three of the designs (matplotlib)")
    options = parser.parse_args(argv)
    history = optimise(options.iterations)
    if options.plot:
        plot(history, options.plot)


if __name__ == "__main__":
    main()
