"""Other processes take finished programs from the cache: later runs, children and workers."""

import os
import re

import pytest

PRELUDE = """
        import logging, sys
        import numpy as np
        import tostatic

        logging.basicConfig(stream=sys.stdout, format="%(message)s")
        logging.getLogger("tostatic").setLevel(logging.INFO)

        def relax(n):
            u = np.arange(float(n))
            for i in range(1, n):
                u[i] += u[i - 1]
            return float(u[-1])
"""


def verbs(process):
    """What the logger has reported, and the other lines."""
    printed = process.communicate(timeout=120)[0]
    assert process.returncode == 0
    return re.sub(r"(?m)^(recorded|loaded) .*", r"\1", printed).split()


def test_children_and_workers_load_what_their_parent_has_compiled(python, cold):
    pytest.importorskip("cloudpickle")
    script = f"""{PRELUDE}
        import multiprocessing, pickle, cloudpickle

        def in_child(sent):
            print(tostatic.to_static(relax)(6), pickle.loads(sent)(7), sep="\\n", flush=True)

        if __name__ == "__main__":
            print(tostatic.to_static(relax)(5), flush=True)
            sent = cloudpickle.dumps(tostatic.to_static(relax))  # As Dask sends it.
            child = multiprocessing.get_context("spawn").Process(target=in_child, args=[sent])
            child.start()
            child.join()
    """
    assert verbs(python(script)) == ["recorded", "10.0", "loaded", "loaded", "15.0", "21.0"]


def test_a_loaded_program_is_checked_and_recorded_once(python, cold, tmp_path):
    script = f"""{PRELUDE}
        import os
        path = {str(tmp_path / "relax.tsp")!r}
        if not os.path.exists(path):
            tostatic.save(relax, path, 5)
        print(tostatic.load(path)(6), "tostatic.transpiler.record.recording" in sys.modules)
    """
    assert verbs(python(script)) == ["recorded", "15.0", "True"]
    assert verbs(python(script)) == ["loaded", "15.0", "False"]


def test_racing_processes_leave_a_whole_version_and_a_damaged_one_is_made_again(python, cold):
    script = f"{PRELUDE}\n        print(tostatic.to_static(relax)(5))"
    assert [verbs(each)[-1] for each in [python(script), python(script)]] == ["10.0"] * 2
    assert verbs(python(script)) == ["loaded", "10.0"]
    for path in cold.glob("*.code"):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
    assert verbs(python(script)) == ["recorded", "10.0"]
    cold.chmod(0o777)  # Another user could have written its pickles.
    assert verbs(python(script)) == ["recorded", "10.0"]


def test_the_order_of_a_set_of_strings_is_that_of_each_process(python, cold):
    script = f"""{PRELUDE}
        NAMES = {{"north", "south", "east", "west", "up", "down"}}

        def has(name):
            return name in NAMES

        def order():
            return [name for name in NAMES | {{"here"}}]

        for function, args in (has, ["up"]), (order, []):
            compiled = tostatic.to_static(function, backend="reference", full_graph=True)
            print(compiled(*args) == function(*args))
    """
    runs = [verbs(python(script, env=os.environ | {"PYTHONHASHSEED": seed})) for seed in "12"]
    assert runs == [["recorded", "True"] * 2, ["loaded", "True", "recorded", "True"]]
