"""Strings that depend on the data: their methods, their characters, and their growth in loops."""

import os.path
from collections import Counter

import numpy as np

from case import case
from conformance.inputs import labels, ramp


@case(lambda: (7,), native=False)
def a_file_name_is_built_from_a_counter(step):
    name = f"frame{step:04d}"
    if not name.endswith(".dat"):
        name += ".dat"
    return os.path.splitext(os.path.join("out", name))


@case(ramp, native=False)
def methods_of_formatted_text(x):
    text = f" Välue {x[1]:.2f}, {x[2]} "
    made = text.strip().upper(), text.split(), text.partition(","), text[1], text[::-1]
    found = len(text), "ue" in text, text.find(","), text.isdigit(), text == "a", text < " Z"
    return made, found, float(f"{x[1]:.1f}"), int(f"{len(x)}1", 16)


@case(ramp, native=False)
def text_that_is_no_integer_raises(x):
    return int(f"{x[1]}")


@case(lambda: (np.array([0, 7, -45, 12321, -(2**63), 2**63 - 1]),))
def the_digits_of_integers(x):
    sums = [sum(int(digit) for digit in str(v).lstrip("-")) for v in x]
    return sums, [str(v) for v in x if str(v) == str(v)[::-1] or "-9" in str(v)]


@case(labels)
def strings_grow_in_a_loop(x):
    marks, line = "", "start"
    for v in x:
        marks = marks + "#" if v > 4 else "." + marks
        line = f"{line},{v / 3:.1f}"
        if len(marks) == 4:
            other = marks
            marks += "x"
            other += "y"
            print(other)
    return marks, line


@case(labels, native=False)
def a_string_takes_too_many_forms_for_a_union(x):
    flags = ""
    for k, letter in enumerate("abcdef"):
        if x[k] > 4:
            flags += letter
    return flags


@case(lambda: ("ACGTTGCATGTCGCATGATGCATGAGAGCTACGTTGCATG", 3), native=False)
def slices_of_a_string_as_keys(genome, k):
    counts = Counter(genome[start : start + k] for start in range(len(genome) - k + 1))
    return counts["CAT"], sorted(counts)


WEIGHTS = {"w0": np.ones(2), "w1": np.ones((2, 2))}


@case(lambda: (2,), native=False)
def formatted_keys_of_an_outside_dict(layers):
    return sum(WEIGHTS[f"w{k}"].sum() for k in range(layers))
