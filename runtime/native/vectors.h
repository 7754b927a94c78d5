/* What lets the compiler vectorise reductions and calls into libm. All of it is optional. */
#ifndef TS_VECTORS_H
#define TS_VECTORS_H

#include "numbers.h"

#define TS_PRAGMA(...) _Pragma(#__VA_ARGS__)

#define TS_OPAQUE(variable) __asm__("" : "+r"(variable))

#define TS_REDUCTION(name, keeps_out)                                             \
    TS_PRAGMA(omp declare reduction(name : float, double : omp_out =              \
                  (keeps_out) ? omp_out : omp_in) initializer(omp_priv = omp_orig))

TS_REDUCTION(minimum, omp_out < omp_in) /* A NaN is kept apart, in a sum. */
TS_REDUCTION(maximum, omp_out > omp_in)
TS_REDUCTION(fmin, omp_in != omp_in || omp_out < omp_in)
TS_REDUCTION(fmax, omp_in != omp_in || omp_out > omp_in)

/* Bit k is flags[k], which is 0 or 1. The flags must be set up to a multiple of 8. */
TS_INLINE uint64_t ts_bits(const uint8_t *flags, int64_t count) {
    uint64_t bits = 0, eight;
    for (int64_t k = 0; k < count; k += 8) {
        __builtin_memcpy(&eight, flags + k, 8);
        bits |= eight * UINT64_C(0x0102040810204080) >> 56 << k;
    }
    return bits & UINT64_MAX >> (64 - count);
}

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
