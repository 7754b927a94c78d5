"""What may appear in the generated C."""

import re

import numpy as np

from native_builds import native
from oracle import assert_same
from tostatic.runtime.cpu.build import c_source


def test_no_name_or_string_of_the_users_reaches_the_c():
    def bobby_tables(dropped):
        assert dropped[0] > 0, '*/ "quoted" \\'
        return dropped + 1

    source = c_source(native(bobby_tables).program(np.ones(9)))
    assert not any(word in source for word in ("bobby", "dropped", "quoted", __name__))


def test_a_long_loop_touches_no_bytes_and_still_reads_and_writes_its_masks():
    def iterate(z, alive, escaped):
        start = z.copy()
        for _ in (0, 1, 2, 3, 4, 5):
            z[:] = np.where(alive, z * z + start, z)
        escaped[:] = alive & (z.real > 1)
        alive &= z.real <= 1

    def args():
        z = np.linspace(-1, 1, 1300) + 0.25j
        return z, np.arange(1300) % 3 > 0, np.ones(1300, bool)

    source = c_source(assert_same(iterate, args, exact=False).program(*args()))
    masks = re.findall(r"uint8_t \*(p\d+) =", source)
    longest = max(re.findall(r"omp simd\n(.*?)}", source, re.S), key=len)
    assert masks and not any(f"{mask}[" in longest for mask in masks)
