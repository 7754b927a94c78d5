"""What the suites share: processes, verified timings, peak memory and the peers."""

import contextlib
import ctypes
import importlib
import multiprocessing
import re
import signal
import warnings
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path

import tostatic
from measure import best_seconds, timed_call, verify

TIMEOUT = 120  # seconds for one process


def compiled(function):
    return tostatic.to_static(function, full_graph=True, backend="native")


def isolated(function, *args):
    """Call `function` in a new interpreter."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, signal.alarm, (TIMEOUT,)) as pool:
        try:
            return pool.submit(function, *args).result()
        except BrokenExecutor:
            raise RuntimeError(f"crashed, or ran for over {TIMEOUT} s") from None


def failure(error):
    return f"failed: {type(error).__name__}: {' '.join(str(error).split())[:80]}"


def measure_each(function, items, size):
    """The row of each item, or its error."""
    warnings.simplefilter("ignore")
    rows = {}
    for item in items:
        try:
            rows[item] = function(item, size)
        except Exception as error:
            rows[item] = {"error": failure(error)}
    return rows


class Contest:
    """One set of arguments, the outcome that every contestant must give, and the time to beat."""

    def __init__(self, baseline, args):
        self.args = args
        first, self.expected = timed_call(baseline, args)
        self.seconds = min(first, best_seconds(baseline, args))

    def first_call(self, function):
        """The seconds that one call takes; an error if its outcome is wrong."""
        seconds, got = timed_call(function, self.args)
        verify(got, self.expected)
        return seconds

    def speed_up(self, function):
        self.first_call(function)
        return self.seconds / best_seconds(function, self.args)

    def peer(self, module, *item, lookup="variants"):
        """The best speed-up among a peer's variants; None if it has none or is not installed."""
        try:
            variants = getattr(importlib.import_module(f"peers.{module}"), lookup)(*item)
            return max(map(self.speed_up, variants), default=None)
        except ModuleNotFoundError:
            return None
        except Exception as error:
            return failure(error)


def resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def peak_megabytes(function, args):
    """How far one call raises the resident memory; None where the system does not tell."""
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)  # or memory freed earlier would hide the growth
    try:
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    except OSError:
        return None
    before = resident_bytes("VmRSS")
    function(*args)
    return (resident_bytes("VmHWM") - before) / 1e6
