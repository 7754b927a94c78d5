"""`tostatic run script.py` against `python script.py`: output, errors and the exit code."""

import os
import re
import subprocess
import sys
import textwrap

import pytest

RUN = ("-m", "tostatic", "run")
THROUGH_CLICK = ("-c", "from tostatic.cli import main; main()", "run")


def python(folder, *words, **settings):
    done = subprocess.run(
        [sys.executable, *words],
        cwd=folder,
        input=b"typed\n",
        capture_output=True,
        env=os.environ | settings,
        timeout=120,
    )
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def write(folder, **files):
    (folder / "work").mkdir(exist_ok=True)
    for name, text in files.items():
        content = text if type(text) is bytes else textwrap.dedent(text).encode()
        (folder / "work" / f"{name}.py").write_bytes(content)


SURROUNDINGS = '''
    """The docstring."""
    import atexit, dataclasses, multiprocessing, pickle, sys, threading, warnings
    import helper

    @dataclasses.dataclass
    class Point:
        x: int

    def total(point):
        for k in range(3):
            point.x += k
        return point

    if __name__ == "__main__":
        print(__doc__, __file__, __spec__, __package__, type(__loader__), type(__builtins__))
        print([*globals()], sys.modules["__main__"].__dict__ is globals(), "numpy" in sys.modules)
        print(sys.argv, sys.path[0], input(), pickle.loads(pickle.dumps(Point(1))))
        for method in sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()}):
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(pool.map(total, [Point(2)]))
        atexit.register(print, "at exit")
        threading.Thread(target=lambda: threading.main_thread().join() or print("late")).start()
        for k in range(2):
            helper.warn(k is 1)
        sys.exit(3)
'''
HELPER = """
    import warnings
    def warn(flag):
        while not warnings.warn(f"from {__name__}: {flag}", stacklevel=2):
            return
"""


def test_a_script_finds_what_it_would_under_python(tmp_path):
    write(tmp_path, größe=SURROUNDINGS, helper=HELPER)
    words = "work/größe.py", "--help", "-o", "out.npz", "--explain", "--"
    expected = python(tmp_path, *words)
    assert expected[0] == 3 and "from helper" in expected[2]
    assert python(tmp_path, *RUN, *words) == expected


def test_the_click_command_passes_a_script_its_options(tmp_path):
    write(tmp_path, script="import sys\nprint(sys.argv)")
    words = "work/script.py", "--help", "-o", "out.npz", "--explain", "--"
    assert python(tmp_path, *THROUGH_CLICK, *words) == (0, f"{[*words]}\n", "")


ENDINGS = {
    "an error with a cause": """
        def parse(words):
            for word in words:
                try:
                    int(word)
                except ValueError as error:
                    raise KeyError(word) from error
        for k in range(3):
            parse(["1", "x"])
    """,
    "a hook": "import sys\nsys.excepthook = lambda *given: print(given[2].tb_lineno)\n1 / 0",
    "Ctrl-C": "import signal\nfor k in range(3):\n    signal.raise_signal(signal.SIGINT)",
    "a deep recursion": "def f(n):\n    for k in [n]:\n        return n and f(n - 1)\nf(995)",
    "a message": "raise SystemExit('no input')",
    "a syntax error": "print(1)\nfor k in (1, 2:\n    pass",
    "a syntax error in a module": "import broken",
    "an error in a module": "import failing",
    "a mark and CRLF": b"\xef\xbb\xbffor \xc3\xa9 in 1, 0:\r\n    print(1 / \xc3\xa9)\r\n",
    "an encoding line": b"# coding: latin-1\nfor k in 'ab':\n    print('\xe9' * 2, k)\n",
}


@pytest.mark.parametrize("name", ENDINGS)
def test_a_script_ends_as_under_python(tmp_path, name):
    write(tmp_path, script=ENDINGS[name], broken="def f(:", failing="for k in 1, 0:\n    1 / k")
    assert python(tmp_path, *RUN, "work/script.py") == python(tmp_path, "work/script.py")


def test_a_missing_script_is_bad_usage(tmp_path):
    code, _, error = python(tmp_path, *RUN, "gone.py")
    assert code == 2 and "can't open file" in error and "gone.py" in error


HOT = """
    import logging, sys
    logging.basicConfig(level="INFO", format="%(message)s", stream=sys.stdout)
    import unlogged
    logging.getLogger("tostatic").setLevel("INFO")
    import table
    results = open("results.txt", "w")  # It is never closed.
    total = 0
    for i in range({}):
        for j in range(1000):
            total += i * j % 7
    print(total, i, j, table.checksum, "gast" in sys.modules)
    def save(): results.write(str(total))
    save()
"""
TABLE = """
    checksum = 0
    for k in range(3 * 10**6):
        checksum = (checksum * 31 + k) % 1009
"""


def test_hot_loops_are_compiled_once_whatever_is_edited_around_them(tmp_path):
    def total(n):
        return sum(len(range(i, n, 7)) * sum(i * j % 7 for j in range(1000)) for i in range(7))

    write(
        tmp_path, script=HOT.format(5000), table=TABLE, unlogged=TABLE, select="raise SystemExit(9)"
    )
    code, output, explanation = python(tmp_path, *RUN, "--explain", "work/script.py")
    assert code == 0 and f"{total(5000)} 4999 999" in output
    assert re.findall(r"recorded <module> \((.*?)\)", output) == ["script.py:9"]
    assert "(table.py:3) from the cache" in output and "unlogged" not in output
    assert explanation.startswith("\nWhere the time went") and "in compilation" in explanation

    write(tmp_path, script="# A new line.\n" + textwrap.dedent(HOT.format(6000)))
    code, output, errors = python(tmp_path, *RUN, "work/script.py")
    assert (code, errors) == (0, "") and f"{total(6000)} 5999 999" in output
    assert re.findall(r"loaded <module> \((.*?)\)", output) == ["table.py:3", "script.py:10"]
    assert "recorded" not in output and output.endswith("False\n")
    assert (tmp_path / "results.txt").read_text() == str(total(6000))


def test_a_spawned_worker_hands_its_hot_loop_over(tmp_path):
    text = """
        import multiprocessing, sys
        def work():
            for k in range(10**9):
                if k * k > 10**6: raise SystemExit(5 + ("tostatic.transpiler.tiers" in sys.modules))
        if __name__ == "__main__":
            (worker := multiprocessing.get_context("spawn").Process(target=work)).start()
            worker.join()
            print(worker.exitcode)
    """
    write(tmp_path, script=text)
    assert python(tmp_path, *RUN, "work/script.py", CC="missing-cc") == (0, "6\n", "")


def test_a_script_with_nothing_to_gain_loads_no_compiler(tmp_path):
    text = "import sys\nfor k in range(999): k * k\nprint(*sys.modules)"
    write(tmp_path, script=text)
    modules = python(tmp_path, *RUN, "work/script.py")[1].split()
    assert not {"numpy", "click", "gast", "tostatic.transpiler.tiers"} & {*modules}


def test_without_a_c_compiler_python_runs_the_loop(tmp_path):
    write(tmp_path, script="for k in range(10**9):\n    if k * k > 10**12: raise SystemExit(7)")
    code, _, explanation = python(tmp_path, *RUN, "--explain", "work/script.py", CC="missing-cc")
    assert code == 7 and "no C compiler was found" in explanation
