"""Calls into `scipy.special`."""

from scipy import special

from numpy_calls import lines

SMOOTH = lines("""
special.erf(v)
special.erfc(s)
special.erfinv(reals / 3)
special.ndtr(v)
special.log_ndtr(v)
special.ndtri(reals / 3)
special.expit(v)
special.log_expit(z)
special.logit(reals / 3)
special.gamma(reals)
special.gammaln(x)
special.digamma(reals)
special.betaln(reals, x)
special.xlogy(m, x)
special.xlogy(counts, reals)
special.entr(reals)
special.logsumexp(m, 1, m * m)
special.zeta(3, reals)
""")
