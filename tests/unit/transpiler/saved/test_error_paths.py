"""An error path that needs Python becomes a plain error of the saved or exported program."""

import json
import logging
import sys
import traceback

import numpy as np
import pytest

from tostatic import ConversionError, load, save
from tostatic.tools.export import export

LOG = logging.getLogger(__name__)


class Diverged(Exception):
    pass


def give_up(x):
    with open("dump.json", "w") as file:
        json.dump(x.tolist(), file)
    sys.exit("dumped")


def checked(x):
    if x[0] < 0:
        print("negative:", x, file=sys.stderr)
        sys.exit(2)
    if x[1] < 0:
        LOG.error("at %s", json.dumps(x.tolist()))
        raise ValueError("negative")
    if x[2] < 0:
        raise Diverged(x)
    if x[3] < 0:
        give_up(x)
    return x * 2


@pytest.mark.parametrize("position", range(4))
def test_a_saved_program_raises_on_an_error_path(tmp_path, position):
    save(checked, tmp_path / "f.tsp", np.ones(9))
    loaded, x = load(tmp_path / "f.tsp", backend="reference"), np.ones(9)
    np.testing.assert_array_equal(loaded(x), checked(x))
    x[position] = -1
    with pytest.raises(RuntimeError, match=r"error path .*test_error_paths.py:\d+ has been taken"):
        loaded(x)


def test_an_exported_program_has_no_python_on_its_error_paths(tmp_path):
    source, _ = export(checked, (np.ones(9),), tmp_path / "checked")
    assert "error path" in source.read_text()


def test_the_error_of_a_routine_passes_a_saved_handler(tmp_path):
    def inverse(a):
        try:
            return np.linalg.inv(a)
        except np.linalg.LinAlgError:
            traceback.print_exc()
            return a

    save(inverse, tmp_path / "f.tsp", np.eye(9))
    loaded = load(tmp_path / "f.tsp", backend="reference")
    np.testing.assert_array_equal(loaded(2 * np.eye(9)), np.eye(9) / 2)
    with pytest.raises(np.linalg.LinAlgError):
        loaded(np.zeros((9, 9)))


def test_python_on_another_path_is_refused(tmp_path):
    def plotted(x):
        if x[0] < 0:
            json.dumps(1)
        return x

    with pytest.raises(ConversionError, match=r"json.dumps\(1\)"):
        save(plotted, tmp_path / "f.tsp", np.ones(9))
