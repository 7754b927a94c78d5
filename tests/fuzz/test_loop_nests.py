"""Generated time loops, natively and bit for bit, at sizes that are tiled and threaded."""

import os
from functools import partial

import pytest

from nest_writer import NestWriter, arguments
from oracle import assert_equal, observe
from program_check import loaded
from tostatic import to_static

COUNT = int(os.environ.get("RANDOM_PROGRAMS", "36" if os.environ.get("EVERY_NATIVE_CASE") else "8"))
FIRST = int(os.environ.get("FIRST_SEED", "0"))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_generated_time_loop_does_what_numpy_does(seed, monkeypatch):
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", str(1 + seed % 3))
    exact, layout = seed % 4 == 3, (["dense"] * 5 + ["strided", "overlapping"])[seed % 7]
    source = NestWriter(seed, rounds=exact).source()
    sizes = [(611, 523, 7), (611, 523, 4, 2), (37, 37, 5, 3), (9, 20011, 3), (10, 9, 1), (9, 9, 0)]
    calls = [partial(arguments, seed, *size, layout=layout) for size in sizes]
    plain = loaded(source)
    compiled = to_static(plain, full_graph=True, backend="native", exact=exact)
    print(source)
    assert_equal(observe(compiled, plain, calls), observe(plain, plain, calls), exact=True)
    assert compiled.stats.recordings and not compiled.stats.fallbacks
