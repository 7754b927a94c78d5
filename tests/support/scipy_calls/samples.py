"""Rules of quadrature on samples, from `scipy.integrate`."""

from scipy import integrate  # noqa: F401

from numpy_calls import lines

RARITY = 12
SMOOTH = lines("""
integrate.trapezoid(v * v, up)
integrate.trapezoid(m, dx=x, axis=0)
integrate.trapezoid(m, f)
integrate.cumulative_trapezoid(m, reals[:6], initial=0)
integrate.cumulative_trapezoid([s, x, 2.0], dx=x)
integrate.simpson(v, reals**2)
integrate.simpson(m, x=reals[:6] ** 2)
integrate.simpson(m * 1j, x=np.cumsum(f * f + 1, 0), axis=0)
integrate.simpson(long, dx=x)
integrate.simpson(two, x=[0, x])
integrate.cumulative_simpson(v, x=reals**2, initial=s)
integrate.cumulative_simpson(n, dx=x, axis=0)
integrate.romb(m, x, axis=0)
""")
VALUES = lines("""
integrate.trapezoid(counts, i[:1] * np.arange(7))
integrate.trapezoid(v.astype('f'), reals)
integrate.trapezoid(v, long)
integrate.cumulative_trapezoid(v, initial=1)
integrate.simpson(one)
integrate.simpson(long, x=np.arange(12) // 3)
integrate.simpson(v, x=long)
integrate.cumulative_simpson(v, x=w)
integrate.romb(v)
""")
