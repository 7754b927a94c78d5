"""Printing, formatting and the characters of strings."""

import sys

import numpy as np

from case import case
from conformance.inputs import ramp


@case(ramp)
def printing(x):
    for i, v in enumerate(x[:3]):
        print(f"{i:>3} {v:8.3f} {v!r} {x[:2]}", "%5.1f%%" % v, "{:e}".format(v), sep="|")
        x[0] += 1
    pattern = "%r %d"
    text = "sum " + str(x.sum()) + pattern % (x[1], x[2])
    x[:] = 0
    print(text, x.shape, round(float(x[0]) + 0.256, 2), [x[0], 1], end="!\n", file=sys.stdout)


@case(lambda: ("GATTACA" * 6, np.arange(9)))
def letters_by_position(text, x):
    return "".join([text[-k] for k in x]), sum(letter == "A" for letter in text)


@case(lambda: (4,))
def nested_lists_hold_python_numbers(n):
    rows = []
    for k in range(n):
        rows.append([0] * k)
    print(rows)
    return repr(rows), rows


@case(lambda: (np.arange(50) % 7 % 4, 50), lambda: (np.arange(50) % 4, 0))
def pieces_that_the_data_picks_are_joined(codes, count):
    letters = "".join(["ACGT"[k] for k in codes[:count]])
    words = ", ".join([("", "one", "two", "dr\u00e9i")[k] for k in codes[:count]])
    pairs = "-".join([letters[k : k + 2] for k in range(count)])
    return letters + "!", "GTA" in letters, words, len(words), pairs
