"""The samples by name, for the runner, the tests and the benchmarks."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import array_kinds
import loop_nests


@dataclass(frozen=True)
class Sample:
    run: Callable
    inputs: Callable[[str], tuple]  # fresh arguments at size "small" or "full"
    loss: Callable | None = None  # a scalar function of the same arguments
    grad: tuple[int, ...] = ()  # the positions that `loss` is differentiated for


def load(folder, name):
    names = vars(importlib.import_module(f"{folder}.{name}"))
    return Sample(names["run"], names["inputs"], names.get("loss"), names.get("GRAD", ()))


def names_in(folder):
    return [path.stem for path in sorted(Path(__file__).parent.glob(f"{folder}/*.py"))]


# Whole programs with graph breaks. Each is loaded when it is wanted, as some need matplotlib.
SCRIPTS = names_in("whole_scripts")
WORKLOADS = {name: load("workloads", name) for name in names_in("workloads")}
LOOP_NESTS = {run.__name__: Sample(run, inputs) for run, inputs in loop_nests.INPUTS.items()}
KINDS = {run.__name__: Sample(run, inputs) for run, inputs in array_kinds.INPUTS.items()}
SAMPLES = WORKLOADS | LOOP_NESTS | KINDS
