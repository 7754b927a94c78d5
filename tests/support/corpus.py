"""Every program that the project keeps, as `Case`s for any test to run."""

import importlib
import os
from functools import partial
from pathlib import Path

import catalogue
from case import CASES, Case

for path in sorted(Path(__file__).parents[1].glob("conformance/*/*.py")):
    importlib.import_module(f"conformance.{path.parent.name}.{path.stem}")


def natively(items, every):
    """Those that are to be compiled: all under `EVERY_NATIVE_CASE`, and else one in `every`."""
    return items if os.environ.get("EVERY_NATIVE_CASE") else items[::every]


def cases_in(name):
    """The cases of one folder or module of conformance/, as "core" or "python.syntax"."""
    found = [c for c in CASES if f"{c.function.__module__}.".startswith(f"conformance.{name}.")]
    assert found, f"conformance.{name} has no cases"
    return found


CONFORMANCE = sorted(CASES, key=lambda case: case.function.__module__)
CORE = cases_in("core")  # These also run on CuPy arrays, under the sanitizers and from files.
SAMPLES = [
    Case(sample.run, (partial(sample.inputs, "small"),), exact=False)
    for sample in catalogue.SAMPLES.values()
]
LOSSES = [
    Case(sample.loss, (partial(sample.inputs, "small"),), grad=sample.grad, exact=False)
    for sample in catalogue.SAMPLES.values()
    if sample.loss
]
