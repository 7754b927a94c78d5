"""Arithmetic on Python's own numbers, with `math` and `cmath`."""

import cmath
import math
from math import sqrt

from case import case


@case(*[lambda a=a, b=b: (a, b) for a, b in [(7, 2), (-7, 3), (2.5, -1.5), (3, 0), (True, 4)]])
def python_numbers(a, b):
    return (
        a + b,
        a * b,
        -a,
        abs(b),
        a // b,
        a % b,
        a / b,
        divmod(a, b),
        a**2,
        a < b,
        round(a),
        int(b),
    )


@case(lambda: (40, 6), lambda: (3, 0), lambda: (-9, 2))
def python_bits(a, b):
    return (
        a << b,
        a >> b,
        a & b,
        a | b,
        a ^ b,
        ~a,
        a**b,
        pow(a, b, 7),
        math.gcd(a, b),
        a.bit_length(),
    )


@case(*[lambda v=v: (v,) for v in (0.3, 2.0, -1.0, 0.0, 800.0, math.inf)])
def math_raises_as_python_does(v):
    return (
        math.exp(v),
        sqrt(v),
        math.log(v),
        math.log(v, 3),
        math.floor(v),
        math.erf(v),
        math.atan2(v, 1),
    )


@case(lambda: (1 + 2j, 0.5), exact=False)
def complex_numbers(z, t):
    w = cmath.exp(1j * t) * z / complex(t, 2) + z**2
    return w.real, w.conjugate(), abs(w), cmath.phase(w), cmath.polar(w)
