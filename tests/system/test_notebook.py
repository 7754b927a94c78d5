"""`%%to_static` in a real IPython kernel."""

import re
import sys
from dataclasses import dataclass, field

import pytest

manager = pytest.importorskip("jupyter_client.manager")


@dataclass
class Cell:
    stdout: str = ""
    stderr: str = ""
    result: str | None = None
    error: str = ""
    displays: list = field(default_factory=list)

    def take(self, message):
        kind, content = message["msg_type"], message["content"]
        if kind == "stream":
            vars(self)[content["name"]] += content["text"]
        elif kind == "execute_result":
            self.result = content["data"]["text/plain"]
        elif kind == "error":
            self.error = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(content["traceback"]))
        elif kind.endswith("display_data"):
            self.displays.append(content["data"].get("text/plain"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    kernel = manager.KernelManager(transport="ipc", ip=str(folder / "socket"))
    kernel.connection_file = str(folder / "kernel.json")
    kernel.kernel_spec.argv[0] = sys.executable
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(folder))
        kernel.start_kernel(cwd=folder)
    client = kernel.client()

    def run(text):
        cell = Cell()
        reply = client.execute_interactive(text, output_hook=cell.take, timeout=120)
        assert (reply["content"]["status"] == "ok") == (not cell.error)
        return cell

    try:
        client.start_channels()
        client.wait_for_ready(120)
        assert not run("%load_ext tostatic").error
        yield run
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


def test_a_cell_runs_as_it_would_without_the_magic(run):
    cell = run("%%to_static\nwords = !echo one two\nfor k in range(2):\n    %cd -q .\nx = 4; x + k")
    assert (cell.result, cell.stderr, cell.displays) == ("5", "", [])
    assert run("words, x").result == "(['one two'], 4)"
    assert run("%%to_static\nx + 1;").result is None


def test_an_error_shows_the_cell_s_lines_and_no_others(run):
    error = run("%%to_static\n\nfor k in 1, 0:\n    y = 1 / k\n").error
    assert re.search(r"-> 4 +y = 1 / k", error) and len(re.findall(r"Cell In|File ", error)) == 1
    assert "line 3" in run("%%to_static\nx = 1\nx = = 2").error


def test_loops_of_the_cell_and_of_earlier_ones_are_compiled(run):
    run(
        "import logging, math, sys\n"
        "logging.basicConfig(level='INFO', format='%(message)s', stream=sys.stdout)\n"
        "from tostatic.runtime import progress; progress.DELAY = 0\n"
        "def count(n):\n"
        "    total = 0\n"
        "    for k in range(n):\n"
        "        total += math.isqrt(9) * k % 2\n"
        "    return total\n"
        "before = count.__code__"
    )
    cell = run(
        "%%to_static --explain\ns = 0\nfor k in range(10**7):\n    s += k % 3\ns, count(10**7)"
    )
    assert cell.result == "(9999999, 5000000)"
    assert re.findall(r"recorded (\S+)", cell.stdout) == ["<module>", "count"]
    assert "Where the time went" in cell.stderr
    assert cell.displays[0].startswith("tostatic: <module>") and cell.displays[-1] is None
    assert run("count.__code__ is before").result == "True"
