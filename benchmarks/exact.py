"""The speed that the workloads keep under `exact=True`. Every bit of each outcome is verified."""

from catalogue import SAMPLES
from harness import Contest, compiled
from measure import numbers, timed_call
from tostatic import to_static


def workload(name, size):
    sample = SAMPLES[name]
    contest = Contest(sample.run, sample.inputs(size))
    exact = to_static(sample.run, full_graph=True, backend="native", exact=True)
    _, outcome = timed_call(exact, contest.args)
    for have, want in zip(numbers(outcome), numbers(contest.expected), strict=True):
        if have.tobytes() != want.tobytes():
            raise ValueError("the bits differ from NumPy's")
    usual, kept = contest.speed_up(compiled(sample.run)), contest.speed_up(exact)
    return {
        "NumPy (ms)": contest.seconds * 1e3,
        "default (x)": usual,
        "exact (x)": kept,
        "speed kept (ratio)": kept / usual,
    }
