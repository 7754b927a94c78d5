"""Checks on the Python ints that a loop carries go only where no number can fail them."""

import os
import random

import numpy as np
import pytest

from oracle import assert_same
from program_check import loaded
from tostatic import to_static
from tostatic.program.ops import Check
from tostatic.transpiler.passes import optimize

COUNT = int(os.environ.get("RANDOM_PROGRAMS", "6"))


def checks(function):
    program = optimize(to_static(function).program(np.zeros(9, np.uint8)))
    return sum(isinstance(node.op, Check) for node in program.walk())


def masked_hash(data):
    h = 2166136261
    for byte in data:
        h = ((h ^ int(byte)) * 16777619) & 0xFFFFFFFF
    return h


def xorshift(data):
    x = 2463534242
    for _ in data:
        x ^= (x << 13) & 0xFFFFFFFF
        x ^= x >> 17
    return x


def sum_of_bytes(data):
    total = 0
    for byte in data:
        total += int(byte)
    return total


def growing_hash(data):
    h = 7
    for byte in data:
        h = h * 31 + int(byte)
    return h


def sum_of_large_terms(data):
    total = 0
    for byte in data:
        total += int(byte) << 55
    return total


@pytest.mark.parametrize("function", [masked_hash, xorshift, sum_of_bytes])
def test_bounded_integers_are_not_checked(function):
    assert checks(function) == 0


@pytest.mark.parametrize("function", [growing_hash, sum_of_large_terms])
def test_integers_that_may_grow_are(function):
    assert checks(function) > 0


def random_loops(seed):
    pick = random.Random(seed).choice

    def number(depth):
        if not depth:
            return pick(["a", "b", "a", "b", "int(byte)", "-3", "1000003", "2**31", "2**61"])
        forms = ["{} + {}", "{} - {}", "{} * {}", "{} ^ {}", "{} | {}", "{} & {}", "{} << 21"]
        forms += ["{} >> 9", "{} & 0xFFFFFFFFFF", "{} % 1000003", "{} if byte > 99 else {}"]
        return f"({pick(forms).format(number(depth - 1), number(pick(range(depth))))})"

    lines = ["def program(data):", "    a, b = 1, -5", "    for byte in data:"]
    lines += [f"        a {pick(['=', '+='])} {number(2)}", "        for _ in range(3):"]
    lines += [f"            b = {number(2)} {pick(['', '& 0xFFFFFFFF', '>> 40'])}"]
    return "\n".join([*lines, "    return a, b", ""])


@pytest.mark.parametrize("seed", range(COUNT))
def test_generated_loops_never_wrap_around(seed):
    print(source := random_loops(seed))
    calls = [lambda n=n: (np.array([200, 3], np.uint8)[:n],) for n in range(3)]
    assert_same(loaded(source), *calls, backend="reference", full_graph=False)
