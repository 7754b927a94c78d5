"""`rvs`: SciPy's own standard draw on the user's generator, times the scale, plus the location."""

from typing import Any

import numpy as np
from scipy import stats

from tostatic.transpiler.registry import polyfill
from ...arguments import as_shape
from ..installed import as_formula, current_attribute, private
from .standard import family_of, is_discrete, support_of
from .univariate import bound, real


def generator_for(owner: Any, random_state: Any) -> Any:
    """What SciPy draws from, given the `random_state` argument of a method of `owner`."""
    if random_state is None:
        return current_attribute(owner, "_random_state")
    if random_state is np.random:
        return np.random.mtrand._rand
    if isinstance(random_state, int | np.integer):
        return np.random.RandomState(random_state)
    if not isinstance(random_state, np.random.Generator | np.random.RandomState):
        raise NotImplementedError
    return random_state


@polyfill(private("_lib._util.check_random_state"))
def _check_random_state(seed: Any) -> Any:
    return generator_for(None, np.random if seed is None else seed)


@polyfill(stats.rv_continuous.rvs, stats.rv_discrete.rvs)
def _rvs(self: Any, /, *args: Any, random_state: Any = None, **kwds: Any) -> Any:
    family = family_of(self)
    if self is not family:
        raise NotImplementedError
    shapes, loc, scale, size = bound(family, args, kwds, ("size", None))
    shapes, loc, scale = tuple([real(each) for each in shapes]), real(loc), real(scale)
    shape = np.broadcast_shapes(*[np.shape(each) for each in (*shapes, loc, scale)])
    size = shape if size is None else as_shape(size)
    support = as_formula(support_of, family, *shapes)
    if support is None or len(shape) > len(size):
        raise NotImplementedError
    if np.broadcast_shapes(shape, size) != size:
        raise ValueError("size does not match the broadcast shape of the parameters.")
    if not np.all(support[0] & (scale >= 0)):
        raise ValueError(
            "Domain error in arguments. The `scale` parameter must be positive for all"
            " distributions, and many distributions have restrictions on shape parameters."
        )
    generator = generator_for(family, random_state)
    if is_discrete(family):
        found = _standard_draw(family, shapes, shape, size, generator) + loc
        return found.astype(np.int64) if size else int(found)
    values = np.zeros(size)
    if np.any(scale != 0):  # Else SciPy takes no numbers from the stream.
        values = np.asarray(_standard_draw(family, shapes, shape, size, generator), np.float64)
    return values * scale + loc


def _standard_draw(family: Any, shapes: Any, shape: Any, size: Any, generator: Any) -> Any:
    stretched = [np.broadcast_to(each, shape) if shape else each for each in shapes]
    return family._rvs(*stretched, size=size, random_state=generator)
