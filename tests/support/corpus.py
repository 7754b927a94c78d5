"""Every program that the project keeps, as `Case`s for any test to run."""

import importlib
from functools import partial
from pathlib import Path

import catalogue
from case import CASES, Case

for path in sorted(Path(__file__).parents[1].glob("conformance/*.py")):
    if not path.name.startswith("test_"):
        importlib.import_module(f"conformance.{path.stem}")

CONFORMANCE = [case for case in CASES if case.function.__module__.startswith("conformance.")]
SAMPLES = [
    Case(sample.run, (partial(sample.inputs, "small"),), exact=False)
    for sample in catalogue.SAMPLES.values()
]
LOSSES = [
    Case(sample.loss, (partial(sample.inputs, "small"),), grad=sample.grad, exact=False)
    for sample in catalogue.SAMPLES.values()
    if sample.loss
]
