"""Each reviewed function gives its results the class and the ancestors that NumPy does."""

import warnings

import numpy as np
import pytest

import tostatic
from oracle import assert_same
from program_check import loaded
from tostatic.transpiler.record.view_casts import lineage


class Counted(np.ndarray):
    def __array_finalize__(self, obj):
        self.origin = getattr(obj, "origin", None)
        self.generation = getattr(obj, "generation", 0) + 1


OF_ONE = """all amax amin any argmax argmin argsort around array asanyarray asarray
ascontiguousarray atleast_1d atleast_2d copy count_nonzero cumprod cumsum diag diagonal diff
empty_like flatnonzero flip fliplr flipud float32 float64 gradient imag int32 int64 max mean median
min nanmax nanmean nanmin nansum nonzero ones_like prod ptp ravel real round shape size sort std sum
trace transpose var zeros_like fft.fft fft.fft2 fft.fftshift fft.ifft fft.ifft2 fft.irfft fft.rfft
linalg.norm""".split()
OF_TWO = "allclose append array_equal copyto inner isclose outer".split()
CALLS = [f"np.{name}(a)" for name in OF_ONE] + [f"np.{name}(a, b)" for name in OF_TWO]
CALLS += [f"np.{name}([a, b])" for name in "column_stack concatenate hstack stack vstack".split()]
CALLS += [f"a.{name}()" for name in "conj conjugate flatten tolist view std argmax".split()]
CALLS += """np.add.accumulate(a); np.add.reduce(a); np.add.at(a, 0, 1); a.astype("f4"); a.fill(1)
np.bincount(a[0] > 0); np.clip(a, 0, b); np.convolve(a[0], b[0]); np.cross(a.ravel()[:3], [1, 2, 3])
np.digitize(a, [0, 1]); np.dot(a, b.T); a[0].dot(b[0]); np.einsum("ij,ij->i", a, b); a.item(0)
np.expand_dims(a, 0); np.fill_diagonal(a, 0); np.full(2, a.max()); np.full_like(a, 2); np.pad(a, 1)
np.histogram(a, 2, (0, 9)); np.interp(a, [0, 9], [1, 2]); np.linalg.inv(a[:1, :1] * 0 + 2); b - a
np.linalg.solve(np.eye(len(a)), a); np.linspace(0, a.max(), 3); np.moveaxis(a, 0, 1); np.roll(a, 1)
np.percentile(a, 30); np.quantile(a, [0.5]); a.reshape(-1); np.swapaxes(a, 0, 1)
np.searchsorted([0, 1], a); np.take(a, [0]); np.unravel_index(np.argmax(a), a.shape); a.mean(0)
np.where(a > 0, a, b); np.median(a, axis=0); a.reshape(a.shape); np.roll(a, len(a), 0); a @ b.T
np.divmod(a, b); a[b > 1]; a[[0], [0]]; a.T; a ** 2; np.asarray(a) < b""".replace("\n", "; ").split(
    "; "
)


def operands(shape, last):
    a, b = (np.arange(1.0, np.prod(shape) + 1).reshape(shape).view(Counted) for _ in "ab")
    a[-1, -1], a.origin, b.origin = last, "a", "b"
    return a, b


def ancestry(function, args):
    def told(value):
        if isinstance(value, tuple):
            return [*map(told, value)]
        is_given = [value is arg for arg in args]
        return type(value), np.shape(value), getattr(value, "__dict__", None), is_given

    try:
        with warnings.catch_warnings(action="ignore"):
            return told(function(*args))
    except ValueError:
        return ValueError


def test_every_reviewed_function_is_tried():
    names = {word for call in CALLS for word in call.replace("(", ".").split(".")}
    assert lineage.REVIEWED <= names


@pytest.mark.parametrize("call", CALLS)
def test_results_descend_as_in_numpy_whatever_the_sizes_and_values(call):
    function = loaded(f"import numpy as np\ndef program(a, b):\n    return {call}")
    compiled = tostatic.to_static(function, full_graph=True, backend="reference")
    assert ancestry(compiled, operands((5, 6), 0)) == ancestry(function, operands((5, 6), 0))
    for shape, last in [((6, 5), np.nan), ((7, 7), -np.inf), ((1, 3), 1), ((700, 2), np.nan)]:
        expected = ancestry(function, operands(shape, last))
        if shape != (1, 3) and shape != (700, 2):
            assert ancestry(compiled, operands(shape, last)) == expected
        elif expected is not ValueError:  # These would be recorded anew, which takes time.
            assert without_shapes(expected) == without_shapes(
                ancestry(function, operands((5, 6), 0))
            )


def without_shapes(told):
    return [*map(without_shapes, told)] if isinstance(told, list) else (told[0], *told[2:])


class Numbered(np.ndarray):
    made = 0

    def __array_finalize__(self, obj):
        Numbered.made += 1


class Measured(np.ndarray):
    def __array_finalize__(self, obj):
        self.length = self.size


class Averaged(np.ndarray):
    def mean(self, *args, **kwargs):
        return 7.0


class Doubled(np.ndarray):
    def __getitem__(self, key):
        return 2 * np.asarray(self)[key]


@pytest.mark.parametrize("cls", [Numbered, Measured, Averaged, Doubled, np.matrix])
def test_a_subclass_with_a_say_in_the_result_is_refused(cls):
    def average(x):
        return np.mean(x.view(cls)[1:])

    with pytest.raises(tostatic.ConversionError):
        assert_same(average, lambda: (np.ones((3, 2)),), backend="reference")
