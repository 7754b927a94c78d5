"""One registry says what a call means."""

import numpy as np
import pytest

from tostatic.transpiler.registry import MEANINGS, Role, decomposition, polyfill, primitive


@pytest.mark.parametrize(
    ("register", "role", "target"),
    [
        (primitive, Role.PRIMITIVE, np.empty),
        (polyfill, Role.POLYFILL, sorted),
        (decomposition, Role.DECOMPOSITION, np.zeros),
    ],
)
def test_a_second_meaning_in_one_role_is_refused(register, role, target):
    before = MEANINGS[role][target]
    with pytest.raises(ValueError, match="two meanings"):
        register(target)(lambda: None)
    assert MEANINGS[role][target] is before
