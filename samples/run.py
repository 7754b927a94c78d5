"""Run a sample as plain NumPy and compiled; show that they agree, and the speed-up."""

import argparse
import sys

from catalogue import SAMPLES, SCRIPTS, load
from measure import best_seconds, timed_call, verify
from tostatic import to_static


def main(argv=None):
    names = [*SAMPLES, *SCRIPTS]
    parser = argparse.ArgumentParser(description=__doc__, epilog="samples: " + ", ".join(names))
    parser.add_argument("name", nargs="?", default="acoustic_wave", choices=names, metavar="NAME")
    parser.add_argument("--size", default="full", choices=["small", "full"])
    parser.add_argument("--backend", default="auto", choices=["auto", "native", "reference"])
    options = parser.parse_args(argv)

    is_script = options.name in SCRIPTS
    sample = load("whole_scripts", options.name) if is_script else SAMPLES[options.name]
    args, budget = sample.inputs(options.size), 1.0 if options.size == "full" else 0.1
    compiled = to_static(sample.run, full_graph=not is_script, backend=options.backend)
    print(f"{options.name}, {options.size} size")

    plain, expected = timed_call(sample.run, args)
    plain = min(plain, best_seconds(sample.run, args, budget))
    print(f"  NumPy       {plain * 1e3:10.2f} ms")
    first, got = timed_call(compiled, args)
    print(f"  first call  {first * 1e3:10.2f} ms  (recording and compiling included)")
    warm = best_seconds(compiled, args, budget)
    print(f"  tostatic    {warm * 1e3:10.2f} ms  {plain / warm:.1f}x NumPy")
    try:
        error = verify(got, expected)
    except ValueError as difference:
        sys.exit(f"  does not agree with NumPy: {difference}")
    print(f"  agrees with NumPy: largest relative difference {error:.1e}")


if __name__ == "__main__":
    main()
