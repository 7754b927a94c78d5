"""Whole programs: the workloads, the scripts and the loop nests, against NumPy and their ports."""

from catalogue import SAMPLES, load
from harness import Contest, compiled, isolated, peak_megabytes
from measure import best_seconds, timed_call
from tostatic import to_static


def ours(contest, function):
    cold = contest.first_call(function)
    return {
        "NumPy (ms)": contest.seconds * 1e3,
        "first call (s)": cold,
        "tostatic (x)": contest.speed_up(function),
    }


def cached_first_call(name, size):
    return timed_call(compiled(SAMPLES[name].run), SAMPLES[name].inputs(size))[0]


def peak_memory(function, name, size):
    function(*SAMPLES[name].inputs("small"))  # loading code is no part of a call's memory
    return peak_megabytes(function, SAMPLES[name].inputs(size))


def our_peak_memory(name, size):
    return peak_memory(compiled(SAMPLES[name].run), name, size)


def workload(name, size):
    sample = SAMPLES[name]
    numpy_memory = peak_memory(sample.run, name, size)
    contest = Contest(sample.run, sample.inputs(size))
    return ours(contest, compiled(sample.run)) | {
        "Numba port (x)": contest.peer("numba_workloads", name),
        "JAX port (x)": contest.peer("jax_workloads", name),
        "C port (x)": contest.peer("c_workloads", name),
        "first call, warm cache (s)": isolated(cached_first_call, name, size),
        "NumPy peak (MB)": numpy_memory,
        "tostatic peak (MB)": isolated(our_peak_memory, name, size),
    }


def script(name, size):
    sample = load("whole_scripts", name)
    contest, function = Contest(sample.run, sample.inputs(size)), to_static(sample.run)
    row = ours(contest, function)
    return row | {"tostatic (x)": contest.seconds / best_seconds(function, contest.args, 2.0)}


def loop_nest(name, size):
    sample = SAMPLES[name]
    contest = Contest(sample.run, sample.inputs(size))
    return ours(contest, compiled(sample.run)) | {
        "Numba port (x)": contest.peer("numba_loop_nests", name),
        "Pythran (x)": contest.peer("pythran_loop_nests", name),
    }
