"""Calls into `numpy.polynomial`, and NumPy's older polynomials."""

import numpy as np
from numpy import polynomial  # noqa: F401
from numpy.polynomial import chebyshev, hermite, hermite_e, laguerre, legendre  # noqa: F401

from numpy_calls import lines

CALIBRATION = chebyshev.Chebyshev([0.5, -1.0, 0.25], domain=[0, 3])
TREND = np.poly1d([0.5, -1.0, 0.25])

RARITY = 12
SMOOTH = lines("""
polynomial.polynomial.polyval(reals, v)
polynomial.polynomial.polyval(x, [s, 1, x])
polynomial.polynomial.polyval2d(reals, reals / 2, three)
polynomial.polynomial.polyvander2d(reals, v, [k, 1])
polynomial.polynomial.polyder(m, k, x, axis=1)
polynomial.polynomial.polyint(v, 2, [s, 1], x)
polynomial.polynomial.polymul(v, w[:3])
polynomial.polynomial.polyfromroots(v[:4])
polynomial.polynomial.polyvalfromroots(reals, v[:3])
chebyshev.chebval(reals - 1, v)
chebyshev.chebval(reals / 3, wide[:2].ravel())
chebyshev.chebval([0.1, x], m)
chebyshev.chebgrid2d(reals, [x, 0.5], three)
chebyshev.chebvander(reals - 1, 9)
chebyshev.chebder(v, 2)
chebyshev.chebint(v, lbnd=x)
chebyshev.chebmul(v, w[:3])
chebyshev.chebsub(v[:3], w)
chebyshev.cheb2poly(v)
chebyshev.chebinterpolate(lambda z: np.exp(x * z), 4)
legendre.legval(x, v)
legendre.legvander(x, k)
legendre.legder(m)
legendre.legint(v)
legendre.legmul(v[:3], w)
legendre.legpow(v[:3], k)
legendre.poly2leg(v)
legendre.leggauss(k + 1)[0] * x
laguerre.lagval(reals, v)
laguerre.lagder(v)
laguerre.lagint(v, k=s)
laguerre.lagmulx(v)
laguerre.lagfromroots(v[:3])
hermite.hermval(reals - 1, v[:4])
hermite.hermder(v)
hermite.hermadd(v, x)
hermite.hermgauss(5)[1] * x
hermite_e.hermeval(reals, v)
hermite_e.hermeint(v)
hermite_e.herme2poly(v)
polynomial.Legendre(v, domain=[-0.4, 2 + x])(reals)
polynomial.Polynomial(v).deriv()(x)
polynomial.Chebyshev(v, [0, 2]).integ(lbnd=0)(reals)
(polynomial.Polynomial(v[:3]) * polynomial.Polynomial([x, 1]) - s).coef
(2 * polynomial.Laguerre(v[:3]) ** 2 / x)(reals)
polynomial.Hermite.basis(k)(reals)
polynomial.HermiteE.fromroots(v[:3])(reals)
CALIBRATION(reals)
np.gradient(v, reals**2)
np.gradient(v, reals, edge_order=2)
np.gradient(m, x, reals[:6] ** 2, edge_order=2)
polynomial.polynomial.polyfit(reals, v, k, w=w)
chebyshev.chebfit(reals[:5], m, 3)
polynomial.Polynomial.fit(reals, v, k).convert().coef
polynomial.Legendre(v, [0, x + 2]).convert(kind=polynomial.Laguerre).coef
polynomial.Chebyshev.fit(reals, v, 3)(x)
polynomial.Chebyshev.interpolate(lambda z: np.sin(x * z), 4, [0, 2])(reals)
polynomial.Hermite.identity([0, x]).coef
polynomial.polynomial.polyroots([-x, s, 1])
abs(legendre.legroots(v))
abs(polynomial.Polynomial(v[:4], [0, 2]).roots())
TREND(reals) + np.polyval(TREND.deriv(), x)
np.poly1d(v - v[0])(reals)
np.poly1d(np.polyfit(reals, v, k)).integ(k=s)(x)
(2 * np.poly1d(v[:3]) ** 2 - TREND * [1, x] + s).coeffs
np.polyder(np.poly1d(v[:3], r=True))[1]
np.polyint(v, 2, [s, x])
np.polymul(v, [x, 1])
""")
VALUES = lines("""
polynomial.polynomial.polyval(i, counts)
polynomial.polynomial.polyval(x, v.astype('f'))
polynomial.polynomial.polyval(wild, v)
polynomial.polynomial.polyadd(v, -v * (np.arange(7) > 2))
polynomial.polynomial.polyint([0])
chebyshev.chebder(v[:2], 3)
chebyshev.chebval2d(v, long, three)
legendre.legval(v * 1j, one)
legendre.legvander(v, -k)
legendre.leggauss(k - 2)
polynomial.Legendre(v, [0, x]).deriv()
polynomial.Polynomial(v) + polynomial.Legendre(w)
np.gradient(wild, np.arange(7))
np.poly1d(counts[1:]).order
np.poly1d(v * mask).deriv()
np.poly1d([x]).deriv().coeffs
polynomial.polynomial.polyfit(v, long, 2)
polynomial.polynomial.polyfit(v[:2], w[:2], 3)
""")
