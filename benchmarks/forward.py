"""Whole programs: the workloads and the loop nests, against NumPy and their ports."""

from catalogue import SAMPLES
from harness import Contest, compiled, isolated, peak_megabytes
from measure import timed_call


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


def loop_nest(name, size):
    sample = SAMPLES[name]
    contest = Contest(sample.run, sample.inputs(size))
    return ours(contest, compiled(sample.run)) | {
        "Numba port (x)": contest.peer("numba_loop_nests", name),
        "Pythran (x)": contest.peer("pythran_loop_nests", name),
    }
