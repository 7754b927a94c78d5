/* Included by numbers.h for float and for double. TS(name) adds libm's suffix for that width. */

#define TS_COMPLEX TS(ts_complex)

typedef struct { TS_REAL re, im; } TS_COMPLEX;

TS_INLINE bool TS(ts_isinf)(TS_REAL a) { return TS(fabs)(a) == INFINITY; }
TS_INLINE bool TS(ts_isfinite)(TS_REAL a) { return TS(fabs)(a) < INFINITY; }

/* Rounds to float16, by adding a power of two whose last bit is worth as much as the result's. */
TS_INLINE float TS(ts_half)(TS_REAL a) {
    TS_REAL size = TS(fabs)(a), least = size > 0x1p-14f ? size : 0x1p-14f;
    union { TS_REAL value; TS_WORD bits; } power = {least < 65536 ? least : 65536}, mask = {INFINITY};
    power.bits &= mask.bits;
    TS_REAL shift = power.value * (sizeof a == 4 ? 0x1p13f : 0x1p42f), rounded = size + shift - shift;
    return TS(copysign)(rounded > 65504 ? INFINITY : rounded, a);
}

/* `pow`, with short cuts for the usual exponents. They round as those for constants do. */
TS_INLINE TS_REAL TS(ts_pow)(TS_REAL a, TS_REAL b) {
    if (b == 2) return a * a;
    if (b == 0.5f) return a == -INFINITY ? -a : TS(sqrt)(a + 0);
    return b == 1 ? a : b == 3 ? a * (a * a) : b == -1 ? 1 / a : b == 0 ? 1 : TS(pow)(a, b);
}

/* libm's has no vector form. Three powers of two span all exponents. A step down stops so far short
   of the least that if its product is rounded, the result is zero. */
TS_INLINE TS_REAL TS(ts_ldexp)(TS_REAL a, int64_t exponent) {
    const int most = sizeof a == 4 ? 127 : 1023, least = 1 - most, digits = sizeof a == 4 ? 24 : 53;
#pragma GCC unroll 3
    for (int k = 0; k < 3; k++) {
        int64_t step = exponent < least ? least + (k < 2) * digits : ts_min(exponent, most);
        union { TS_WORD bits; TS_REAL value; } power = {(TS_WORD)(step + most) << (digits - 1)};
        a *= power.value, exponent -= step;
    }
    return a;
}

/* libm's takes a step for each bit of the quotient. With a quotient that rounding has at most made
   one too large, the rest is exact in a fused multiply-add. For any other quotient this gives NaN. */
TS_INLINE TS_REAL TS(ts_near_fmod)(TS_REAL a, TS_REAL b) {
#ifdef __FMA__
    TS_REAL x = TS(fabs)(a), y = TS(fabs)(b), whole = TS(trunc)(x / y), rest = TS(fma)(-whole, y, x);
    bool is_near = (whole < (sizeof a == 4 ? 0x1p22f : 0x1p51f)) & (y < INFINITY);
    return is_near ? TS(copysign)(rest < 0 ? rest + y : rest, a) : NAN;
#endif
    return NAN;
}

TS_INLINE TS_REAL TS(ts_fmod)(TS_REAL a, TS_REAL b) {
    TS_REAL rest = TS(ts_near_fmod)(a, b);
    return rest == rest ? rest : TS(fmod)(a, b);
}

/* A vector loop calls this, in whose place `TS_FMOD` may put a function of vectors. */
TS_INLINE TS_REAL TS(ts_lane_fmod)(TS_REAL a, TS_REAL b) { return TS(ts_fmod)(a, b); }

/* These two take `fmod(a, b)` as `rest`. */
TS_INLINE TS_REAL TS(ts_remainder)(TS_REAL rest, TS_REAL b) {
    return rest == 0 ? TS(copysign)(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

TS_INLINE TS_REAL TS(ts_floor_divide)(TS_REAL rest, TS_REAL a, TS_REAL b) {
    TS_REAL nearly = (a - rest) / b;
    nearly = (rest != 0) & ((rest < 0) != (b < 0)) ? nearly - 1 : nearly;
    TS_REAL whole = TS(floor)(nearly);
    whole = nearly - whole > 0.5f ? whole + 1 : whole;
    return b == 0 ? a / b : nearly == 0 ? TS(copysign)(0, a / b) : whole;
}

/* With AVX-512, NumPy has a `cbrt` of its own, which is exact for doubles that are cubes. One step
   of Newton's method makes ours so. Elsewhere NumPy calls libm's, and so do we. */
TS_INLINE TS_REAL TS(ts_cbrt)(TS_REAL a) {
    TS_REAL root = TS(cbrt)(a);
#ifdef __AVX512DQ__
    TS_REAL square = root * root, low = TS(fma)(root, root, -square);
    TS_REAL step = (TS(fma)(square, root, -a) + low * root) / (3 * square);
    if (sizeof a == 8) root -= step == step ? step : 0;
#endif
    return root;
}

TS_INLINE TS_REAL TS(ts_logaddexp)(TS_REAL a, TS_REAL b) {
    TS_REAL gap = a == b ? 0 : TS(fabs)(a - b);
    return (a > b ? a : b) + TS(log1p)(TS(exp)(-gap));
}

TS_INLINE TS_REAL TS(ts_logaddexp2)(TS_REAL a, TS_REAL b) {
    TS_REAL gap = a == b ? 0 : TS(fabs)(a - b);
    return (a > b ? a : b) + TS(log1p)(TS(exp2)(-gap)) * (TS_REAL)1.4426950408889634;
}

TS_INLINE TS_COMPLEX TS(ts_make)(TS_REAL re, TS_REAL im) {
    TS_COMPLEX z = {re, im};
    return z;
}

/* One comparison, since gcc vectorises no choice by two that a loop does not change. */
TS_INLINE bool TS(ts_is_zero)(TS_COMPLEX z) { return TS(fabs)(z.re) + TS(fabs)(z.im) == 0; }

TS_INLINE TS_COMPLEX TS(ts_cmul)(TS_COMPLEX a, TS_COMPLEX b) {
    return TS(ts_make)(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

/* The product of the chain rule, which is zero where a factor is. Only a NaN needs a second look,
   and a branch that is never taken keeps that look out of a recurrence's chain of latencies. */
TS_INLINE TS_REAL TS(ts_scale)(TS_REAL a, TS_REAL b) {
    TS_REAL product = a * b;
    if (__builtin_expect(product != product, 0)) product = (a != 0) & (b != 0) ? product : 0;
    return product;
}

TS_INLINE TS_COMPLEX TS(ts_cscale)(TS_COMPLEX a, TS_COMPLEX b) {
    TS_COMPLEX product = TS(ts_cmul)(a, b);
    bool is_zero = TS(ts_is_zero)(a) | TS(ts_is_zero)(b);
    return TS(ts_make)(is_zero ? 0 : product.re, is_zero ? 0 : product.im);
}

/* Smith's method, with selects in place of branches so that it can be vectorised. */
TS_INLINE TS_COMPLEX TS(ts_cdiv)(TS_COMPLEX a, TS_COMPLEX b) {
    bool wide = TS(fabs)(b.re) >= TS(fabs)(b.im), zero = TS(ts_is_zero)(b);
    TS_REAL large = wide ? b.re : b.im, small = wide ? b.im : b.re;
    TS_REAL x = wide ? a.re : a.im, y = wide ? a.im : a.re;
    TS_REAL ratio = small / large, scale = 1 / (zero ? 0 : large + small * ratio);
    TS_REAL re = x + y * ratio, im = wide ? y - x * ratio : x * ratio - y;
    return TS(ts_make)((zero ? a.re : re) * scale, (zero ? a.im : im) * scale);
}

TS_INLINE TS_REAL TS(ts_cabs)(TS_COMPLEX z) { return TS(hypot)(z.re, z.im); }

TS_INLINE TS_COMPLEX TS(ts_csign)(TS_COMPLEX z) {
    TS_REAL size = TS(ts_cabs)(z), re = size == 0 ? 0 : z.re / size, im = size == 0 ? 0 : z.im / size;
    bool wide = TS(ts_isinf)(z.re), tall = TS(ts_isinf)(z.im);
    TS_REAL far_re = tall ? NAN : TS(copysign)(1, z.re), far_im = wide ? NAN : TS(copysign)(1, z.im);
    return TS(ts_make)(wide ? far_re : tall ? 0 : re, tall ? far_im : wide ? 0 : im);
}

/* The roots, powers and waves have no branches, so that they can be vectorised. Their selects give
   infinities, NaNs and zeros the results that C requires. */

TS_INLINE TS_COMPLEX TS(ts_csqrt)(TS_COMPLEX z) {
    TS_REAL x = TS(fabs)(z.re), y = TS(fabs)(z.im), large = x > y ? x : y;
    TS_REAL up = large > 0x1p100f ? 0x1p-2f : large < 0x1p-100f ? 0x1p32f : 1; /* Keeps the range. */
    x *= up * up, y *= up * up;
    TS_REAL root = TS(sqrt)((x + TS(hypot)(x, y)) / 2), major = root / up;
    TS_REAL minor = y == INFINITY ? y : root == 0 ? 0 : TS(fabs)(z.im) / (2 * major);
    major = y == INFINITY ? y : major;
    return TS(ts_make)(z.re < 0 ? minor : major, TS(copysign)(z.re < 0 ? major : minor, z.im));
}

TS_INLINE TS_COMPLEX TS(ts_cexp)(TS_COMPLEX z) {
    TS_REAL root = TS(exp)(z.re / 2);
    TS_REAL re = TS(cos)(z.im) * root * root, im = TS(sin)(z.im) * root * root;
    bool no_angle = !TS(ts_isfinite)(z.im), vanishes = no_angle & (z.re == -INFINITY);
    re = vanishes ? 0 : no_angle & (z.re == INFINITY) ? z.re : re;
    return TS(ts_make)(re, z.im == 0 ? z.im : vanishes ? 0 : im);
}

/* sinh(z) if `odd`, else cosh(z), from the functions of half the real part. */
TS_INLINE TS_COMPLEX TS(ts_hyperbolic)(TS_COMPLEX z, bool odd) {
    TS_REAL half = TS(fabs)(z.re) / 2, limit = sizeof half == 4 ? 88 : 709; /* So no inf meets 0. */
    TS_REAL grown = TS(expm1)(half > limit ? limit : half), shrunk = 1 / (grown + 1);
    TS_REAL twice = half > limit ? 0x1p100f : 2;
    TS_REAL size = (grown + grown * shrunk) / 2, s = TS(copysign)(size, z.re), c = size + shrunk;
    TS_REAL cosine = TS(cos)(z.im), sine = TS(sin)(z.im);
    TS_REAL a = odd ? cosine : sine, b = odd ? sine : cosine;
    TS_REAL by_sinh = a * s * c * twice, by_cosh = b + b * s * s * twice;
    bool no_angle = !TS(ts_isfinite)(z.im);
    by_sinh = no_angle & (z.re == 0) ? 0 : by_sinh;
    TS_REAL re = no_angle & TS(ts_isinf)(z.re) ? INFINITY : odd ? by_sinh : by_cosh;
    return TS(ts_make)(re, (z.im == 0) & (z.re != z.re) ? z.im : odd ? by_cosh : by_sinh);
}

TS_INLINE TS_COMPLEX TS(ts_csinh)(TS_COMPLEX z) { return TS(ts_hyperbolic)(z, true); }
TS_INLINE TS_COMPLEX TS(ts_ccosh)(TS_COMPLEX z) { return TS(ts_hyperbolic)(z, false); }
TS_INLINE TS_COMPLEX TS(ts_ccos)(TS_COMPLEX z) { return TS(ts_ccosh)(TS(ts_make)(-z.im, z.re)); }

TS_INLINE TS_COMPLEX TS(ts_csin)(TS_COMPLEX z) {
    TS_COMPLEX turned = TS(ts_csinh)(TS(ts_make)(-z.im, z.re));
    return TS(ts_make)(turned.im, -turned.re);
}

#ifdef TS_DEVICE /* A GPU has no complex libm. */
TS_HELPER TS_COMPLEX TS(ts_clog)(TS_COMPLEX z) {
    return TS(ts_make)(TS(log)(TS(ts_cabs)(z)), TS(atan2)(z.im, z.re));
}

TS_HELPER TS_COMPLEX TS(ts_ctanh)(TS_COMPLEX z) {
    TS_REAL t = TS(tanh)(z.re), u = TS(tan)(z.im), c = TS(cosh)(z.re), below = 1 + t * t * u * u;
    return TS(ts_make)(t * (1 + u * u) / below, u / c / c / below);
}

TS_HELPER TS_COMPLEX TS(ts_ctan)(TS_COMPLEX z) {
    TS_COMPLEX turned = TS(ts_ctanh)(TS(ts_make)(-z.im, z.re));
    return TS(ts_make)(turned.im, -turned.re);
}
#else
#define TS_EITHER union { TS_COMPLEX ours; TS_REAL _Complex libm; }
#define TS_FROM_LIBM(ts_name, libm_name)            \
    TS_HELPER TS_COMPLEX TS(ts_name)(TS_COMPLEX z) { \
        TS_EITHER both = {z};                       \
        both.libm = TS(libm_name)(both.libm);       \
        return both.ours;                           \
    }

TS_FROM_LIBM(ts_clog, __builtin_clog)
TS_FROM_LIBM(ts_ctan, __builtin_ctan)
TS_FROM_LIBM(ts_ctanh, __builtin_ctanh)
#endif

TS_HELPER TS_COMPLEX TS(ts_cpow)(TS_COMPLEX base, TS_COMPLEX exponent) {
    TS_COMPLEX result = TS(ts_make)(1, 0);
    if (exponent.re == 0 && exponent.im == 0) return result;
    if (base.re == 0 && base.im == 0)
        return exponent.re > 0 ? TS(ts_make)(0, 0) : TS(ts_make)(NAN, NAN);
    if (exponent.im == 0 && exponent.re == -1) return TS(ts_cdiv)(result, base);
    if (exponent.im == 0 && TS(fabs)(exponent.re) < 100 && exponent.re == (int)exponent.re) {
        bool started = false;
        for (int n = TS(fabs)(exponent.re); n; n >>= 1, base = TS(ts_cmul)(base, base))
            if (n & 1) result = started ? TS(ts_cmul)(result, base) : base, started = true;
        return exponent.re < 0 ? TS(ts_cdiv)(TS(ts_make)(1, 0), result) : result;
    }
#ifdef TS_DEVICE
    return TS(ts_cexp)(TS(ts_cmul)(exponent, TS(ts_clog)(base)));
#else
    TS_EITHER a = {base}, b = {exponent};
    bool is_root = exponent.im == 0 && exponent.re == 0.5f;
    a.libm = is_root ? TS(__builtin_csqrt)(a.libm) : TS(__builtin_cpow)(a.libm, b.libm);
    return a.ours;
#endif
}
