"""Calls into `scipy.ndimage`."""

from scipy import ndimage  # noqa: F401

from numpy_calls import lines

SMOOTH = lines("""
ndimage.convolve(m, three, mode='nearest')
ndimage.convolve(m, four, mode='constant', cval=s, origin=(1, -1))
ndimage.convolve(m * 1j, two + 1j * x, mode='wrap')
ndimage.convolve(m, two - two[0, 0], output=f)
ndimage.correlate(t, two, mode='mirror', axes=(0, 2))
ndimage.correlate(three, seven)
ndimage.convolve1d(m, v[:4], 0, origin=1)
ndimage.correlate1d(v, [1, x, 2], mode='grid-wrap')
ndimage.gaussian_filter(m, 2.0)
ndimage.gaussian_filter(v, 1.0, mode='constant')
ndimage.gaussian_filter(m, [x + 0.5, 0], mode='nearest')
ndimage.gaussian_filter(t, x + 1, (1, 2), mode=('mirror', 'wrap'), axes=(1, 2), radius=k)
ndimage.gaussian_filter1d(m, x + 1, 0, 3, truncate=2.0)
ndimage.gaussian_laplace(m, x + 1)
ndimage.gaussian_gradient_magnitude(m, x + 1, mode='nearest')
ndimage.sobel(m, 0)
ndimage.prewitt(t, mode='constant', cval=s)
ndimage.laplace(m, mode='wrap')
ndimage.uniform_filter(m, (k, 3))
ndimage.uniform_filter1d(long, 4, mode='nearest', origin=-1)
""")
VALUES = lines("""
ndimage.convolve(holed, [[0, 1, 0], [1, -4, 1], [0, 1, 0]])
ndimage.convolve(f.astype('f'), three)
ndimage.convolve(m, three, origin=k)
ndimage.correlate1d(v, empty)
ndimage.gaussian_filter(m, 0)
ndimage.gaussian_filter(m.astype('f'), 1)
ndimage.uniform_filter(holed, 3)
""")
