"""What may appear in the generated C."""

import numpy as np

from native_builds import native
from tostatic.runtime.cpu.build import c_source


def test_no_name_or_string_of_the_users_reaches_the_c():
    def bobby_tables(dropped):
        assert dropped[0] > 0, '*/ "quoted" \\'
        return dropped + 1

    source = c_source(native(bobby_tables).program(np.ones(9)))
    assert not any(word in source for word in ("bobby", "dropped", "quoted", __name__))
