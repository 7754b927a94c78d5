"""Today's code beside another commit's, on the same samples, in processes that take turns.

Run as a script, it measures whichever `tostatic` comes first on the path. So it uses only names
that every release has.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "samples"))

import tostatic
from catalogue import SAMPLES, load
from harness import TIMEOUT, peak_megabytes
from measure import best_seconds, numbers, timed_call, verify

SUITES = ("workloads", "scripts", "loop-nests", "kinds", "gradients")


@contextlib.contextmanager
def checked_out(commit):
    """A folder that holds the commit's package, with bytecode as an installer leaves it."""
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "commit.tar")
        subprocess.run(["git", "archive", "-o", archive, commit], cwd=HERE.parent, check=True)
        with tarfile.open(archive) as files:
            files.extractall(Path(folder, "tostatic"), filter="data")
        subprocess.run([sys.executable, "-m", "compileall", "-qq", folder], check=False)
        yield folder


def measure(suite, name, size, is_cached):
    """With an empty cache the first call is timed; with a full one, the peak memory is taken."""
    sample = load("whole_scripts", name) if suite == "scripts" else SAMPLES[name]
    function = tostatic.to_static(sample.loss if suite == "gradients" else sample.run)
    if suite == "gradients":
        function = tostatic.value_and_grad(function, argnums=sample.grad)
    args, row = sample.inputs(size), {}
    if is_cached:
        timed_call(function, sample.inputs("small"))
        row["peak"] = peak_megabytes(function, sample.inputs(size))
    else:
        row["first"], outcome = timed_call(function, args)
        row["outcome"] = list(numbers(outcome))
    return row | {"warm": best_seconds(function, args, 0.3)}


def in_new_process(package, cache, *item):
    paths = filter(None, [package, os.environ.get("PYTHONPATH")])
    env = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "TOSTATIC_CACHE_DIR": cache}
    with tempfile.NamedTemporaryFile() as result:
        command = [sys.executable, __file__, result.name, *item]
        subprocess.run(command, env=env, check=True, timeout=TIMEOUT, stdout=subprocess.DEVNULL)
        return pickle.load(result)


def compare(package, suite, name, size):
    """One row. The two outcomes must agree; the suite itself holds today's against NumPy's."""
    with tempfile.TemporaryDirectory() as old_cache, tempfile.TemporaryDirectory() as new_cache:
        old, new, old_cached, new_cached = (
            in_new_process(*side, suite, name, size, cache_state)
            for cache_state in ("empty", "full")
            for side in ((package, old_cache), (None, new_cache))
        )
    verify(new["outcome"], old["outcome"])
    then, now = min(old["warm"], old_cached["warm"]), min(new["warm"], new_cached["warm"])
    return {
        "then (ms)": then * 1e3,
        "now (ms)": now * 1e3,
        "then / now (ratio)": then / now,
        "first call then (s)": old["first"],
        "first call now (s)": new["first"],
        "peak then (MB)": old_cached["peak"],
        "peak now (MB)": new_cached["peak"],
    }


if __name__ == "__main__":
    path, *item, cache_state = sys.argv[1:]
    Path(path).write_bytes(pickle.dumps(measure(*item, cache_state == "full")))
