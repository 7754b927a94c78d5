/* The distributions of Python's `random` module, with the order of its arithmetic. */
#ifndef TS_RANDOM_PYTHON_H
#define TS_RANDOM_PYTHON_H

#include "random_bits.h"

/* Up to 63 bits. The low word comes first, and the last one gives its high bits. */
TS_INLINE int64_t ts_python_bits(ts_rng g, int count) {
    uint64_t low = count > 32 ? ts_bits32(g) : 0, last = ts_bits32(g);
    return count > 32 ? last >> (64 - count) << 32 | low : last >> (32 - count);
}

TS_INLINE int64_t ts_python_below(ts_rng g, int64_t limit) {
    if (!TS_UNLIKELY(limit >> 32)) return ts_twister_at_most(g.loan, limit - 1, __builtin_clz(limit), UINT32_MAX);
    for (;;) {
        int64_t drawn = ts_python_bits(g, 64 - __builtin_clzll(limit));
        if (drawn < limit) return drawn;
    }
}

/* The length of a range, or no more than 0 if that is not plain to see. */
static inline int64_t ts_range_length(int64_t start, int64_t stop, int64_t step) {
    int64_t width;
    if (__builtin_sub_overflow(stop, start, &width) || width == INT64_MIN) return 0;
    return step > 0 && width > 0 ? (width - 1) / step + 1 : step < 0 && width < 0 ? (width + 1) / step + 1 : 0;
}

/* The Box-Muller transform, which gives two numbers. */
static inline double ts_python_gauss(ts_rng g) {
    ts_spare *spare = g.loan->spare;
    if (!(spare->is_there = !spare->is_there)) return spare->value;
    double angle = ts_uniform(g) * (2.0 * M_PI);
    double radius = sqrt(-2.0 * libm_log(1.0 - ts_uniform(g)));
    spare->value = libm_sin(angle) * radius;
    return libm_cos(angle) * radius;
}

/* Kinderman and Monahan's ratio of uniforms. Its size is below 13. */
static inline double ts_python_normal(ts_rng g) {
    const double bound = 0x1.b72cd3f331398p+0; /* 4 exp(-1/2) / sqrt(2) */
    for (;;) {
        double above = ts_uniform(g) - 0.5, below = 1.0 - ts_uniform(g);
        double z = bound * above / below;
        if (z * z / 4.0 <= -libm_log(below)) return z;
    }
}

/* Cheng's rejection from a log-logistic distribution. */
static inline double ts_python_large_gamma(ts_rng g, double shape) {
    double spread = sqrt(2.0 * shape - 1.0);
    for (;;) {
        double u = ts_next_uniform(g);
        if (u <= 1e-7 || u >= 0.9999999) continue;
        double height = u * u * (1.0 - ts_next_uniform(g)), logit = libm_log(u / (1.0 - u)) / spread;
        double x = shape * libm_exp(logit), level = shape - libm_log(4.0) + (shape + spread) * logit - x;
        if (level + (1.0 + libm_log(4.5)) - 4.5 * height >= 0.0 || level >= libm_log(height)) return x;
    }
}

/* For any other, a step of Python's might overflow and raise. */
static inline bool ts_is_python_shape(double shape) { return shape > 1e-300 && shape < 1e300; }

/* Below a shape of 1, it is the method GS of Ahrens and Dieter. */
TS_APART double ts_python_gamma(ts_rng g, double shape) {
    if (shape >= 1.0) return shape > 1.0 ? ts_python_large_gamma(g, shape) : -libm_log(1.0 - ts_next_uniform(g));
    for (double area = (M_E + shape) / M_E;;) {
        double part = area * ts_next_uniform(g), u = ts_next_uniform(g);
        double x = part <= 1.0 ? libm_power(part, 1.0 / shape) : -libm_log((area - part) / shape);
        if (u <= (part <= 1.0 ? libm_exp(-x) : libm_power(x, shape - 1.0))) return x;
    }
}

static inline double ts_python_beta(ts_rng g, double a, double b) {
    double first = ts_python_gamma(g, a);
    return first ? first / (first + ts_python_gamma(g, b)) : 0.0;
}

/* Best and Fisher's rejection from a wrapped Cauchy distribution. */
static inline double ts_python_vonmises(ts_rng g, double mean, double kappa) {
    if (kappa <= 1e-6) return 2.0 * M_PI * ts_next_uniform(g);
    double half = 0.5 / kappa, r = half + sqrt(1.0 + half * half), z, d, u;
    do z = libm_cos(M_PI * ts_next_uniform(g)), d = z / (r + z), u = ts_next_uniform(g);
    while (u >= 1.0 - d * d && u > (1.0 - d) * libm_exp(d));
    double turn = libm_acos((1.0 / r + z) / (1.0 + 1.0 / r * z));
    double angle = fmod(ts_next_uniform(g) > 0.5 ? mean + turn : mean - turn, 2.0 * M_PI);
    return angle < 0 ? angle + 2.0 * M_PI : fabs(angle);
}

#endif
