/* What lets the compiler vectorise reductions and calls into libm. All of it is optional. */
#ifndef TS_VECTORS_H
#define TS_VECTORS_H

#include "numbers.h"

#define TS_PRAGMA(...) _Pragma(#__VA_ARGS__)

#define TS_EXTREME(name, wins, nan)                                                    \
    TS_PRAGMA(omp declare reduction(name : float, double : omp_out =                   \
                  (omp_out wins omp_in) | (nan != nan) ? omp_out : omp_in)             \
                  initializer(omp_priv = omp_orig))

TS_EXTREME(minimum, <, omp_out)
TS_EXTREME(maximum, >, omp_out)
TS_EXTREME(fmin, <, omp_in)
TS_EXTREME(fmax, >, omp_in)

/* TS_LIBMVEC is the minor version of the oldest glibc whose vector functions are all there. */
#if defined(TS_LIBMVEC) && !defined(__clang__)
#define TS_VECTOR __attribute__((simd("notinbranch"), const))
#define TS_UNARY(name) TS_VECTOR double name(double); TS_VECTOR float name##f(float);
#define TS_BINARY(name) TS_VECTOR double name(double, double); TS_VECTOR float name##f(float, float);

TS_UNARY(exp) TS_UNARY(log) TS_UNARY(sin) TS_UNARY(cos) TS_BINARY(pow)
#if TS_LIBMVEC >= 35
TS_UNARY(exp2) TS_UNARY(expm1) TS_UNARY(log2) TS_UNARY(log10) TS_UNARY(log1p) TS_UNARY(cbrt)
TS_UNARY(tan) TS_UNARY(sinh) TS_UNARY(cosh) TS_UNARY(tanh) TS_BINARY(hypot) TS_BINARY(atan2)
TS_UNARY(asin) TS_UNARY(acos) TS_UNARY(atan) TS_UNARY(asinh) TS_UNARY(acosh) TS_UNARY(atanh)
#endif
#endif

#endif
