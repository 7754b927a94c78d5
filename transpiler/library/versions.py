"""What differs between the releases of NumPy."""

from typing import Any

import numpy as np
from numpy.lib import NumpyVersion


def since(release: str) -> bool:
    """Whether the installed NumPy is at least that release, where a behaviour has changed."""
    return bool(NumpyVersion(np.__version__) >= release)


def if_present(name: str) -> Any:
    """A function that only some releases of NumPy have, or None."""
    return vars(np).get(name)
