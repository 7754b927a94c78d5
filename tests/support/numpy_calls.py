"""Calls into NumPy, one expression to a line, and the inputs that their free names stand for."""

import ast
import importlib.util

import numpy as np

DTYPES = "float64 float32 int64 uint8 bool complex128 float16 int8 uint64 complex64".split()


def inputs(dtype):
    """Fresh arguments by name. Those in the first group have the given dtype."""
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)

    def data(*shape, holes=()):
        values = np.asarray(rng.uniform(0 if dtype.kind in "ub" else -4, 5, shape))
        if dtype.kind == "c":
            values = values + 1j * rng.uniform(-2, 2, shape)
        if holes and dtype.kind in "fc":
            values.flat[1 : 2 * len(holes) : 2] = holes
        return np.asarray(values > 2 if dtype.kind == "b" else values).astype(dtype)

    return {
        "v": data(7),
        "w": data(7),
        "long": data(12),
        "m": data(5, 6),
        "n": data(6, 5),
        "f": np.asfortranarray(data(5, 6)),
        "t": data(2, 5, 3),
        "wide": data(13, 14),
        "points": data(5, 3),
        "two": data(2, 2),
        "three": data(3, 3),
        "four": data(4, 4),
        "stacked": data(5, 3, 3),
        "seven": data(7, 7),
        "one": data(1),
        "z": data(),
        "s": data()[()],
        "empty": data(0),
        "flat": data(0, 5),
        "wild": data(7, holes=(np.nan, np.inf, -np.inf)),
        "holed": data(5, 6, holes=(np.nan,) * 4),
        "up": np.sort(data(7)),
    } | {
        "i": np.array([2, 0, 4, 2]),
        "far": np.array([-9, -1, 3, 40]),
        "counts": np.array([1, 0, 2, 3, 0, 1, 2]),
        "picks": np.array([[0, 5], [1, 1], [2, 0], [3, 4], [4, 2]]),
        "mask": np.arange(7) % 3 > 0,
        "cells": np.arange(30).reshape(5, 6) % 4 > 0,
        "reals": np.linspace(0.5, 2, 7),
        "k": 2,
        "x": 0.3,
    }


def lines(text):
    return [line for line in text.splitlines() if line]


def single_calls(rows):
    """The calls of rows that hold several, between commas."""
    bodies = [ast.parse(row, mode="eval").body for row in rows]
    return [ast.unparse(call) for body in bodies for call in getattr(body, "elts", [body])]


def parameters(call):
    used = {node.id for node in ast.walk(ast.parse(call)) if isinstance(node, ast.Name)}
    return sorted(used & NAMES)


def arguments(call, dtype):
    values = inputs(dtype)
    return tuple(values[name] for name in parameters(call))


def as_functions(calls, folder):
    """A function for each call, in a real file, since the rewriter reads source."""
    path = folder / "calls.py"
    definitions = [
        f"def call_{number}({', '.join(parameters(call))}):\n    return {call}\n"
        for number, call in enumerate(calls)
    ]
    path.write_text("\n".join(["import numpy as np", *definitions]), encoding="utf-8")
    spec = importlib.util.spec_from_file_location("calls", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return {call: getattr(module, f"call_{number}") for number, call in enumerate(calls)}


NAMES = inputs("float64").keys()
