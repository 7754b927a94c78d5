/* Random draws, with the streams of NumPy and of Python. emit/distributions.py names them. */
#ifndef TS_DRAWS_H
#define TS_DRAWS_H

#include <math.h>

#include "runtime.h"

/* The generator that `object` stands for; or null, if Python has to make this draw. */
static inline ts_generator *ts_borrow(ts_call *call, void *object, ts_family family) {
    for (int k = 0; k < TS_GENERATORS; k++)
        if (call->generators[k].key == object) return &call->generators[k];
    return call->borrow(call, object, family);
}

/* NumPy takes -0.0 to be negative. */
static inline bool ts_non_negative(double x) { return x >= 0 && !signbit(x); }

/* Python computes with integers exactly. So does C with these, or their sums, as doubles. */
static inline bool ts_is_small(int64_t n) { return n > -(INT64_C(1) << 52) && n < INT64_C(1) << 52; }

/* The library's `pow`, which the compiler would replace for some constant exponents. */
static inline double ts_library_pow(double base, volatile double exponent) { return pow(base, exponent); }

/* ---- Generator: the routines of NumPy's libnpyrandom.a ---- */

#pragma GCC visibility push(hidden)
typedef double ts_takes_none(ts_bitgen *), ts_takes_one(ts_bitgen *, double);
typedef double ts_takes_two(ts_bitgen *, double, double);
ts_takes_none random_standard_normal, random_standard_exponential, random_standard_cauchy;
ts_takes_one random_standard_gamma, random_exponential, random_chisquare, random_standard_t;
ts_takes_one random_pareto, random_weibull, random_power, random_rayleigh;
ts_takes_two random_uniform, random_normal, random_lognormal, random_gamma, random_beta, random_f;
ts_takes_two random_laplace, random_gumbel, random_logistic, random_wald, random_vonmises;
double random_triangular(ts_bitgen *, double left, double mode, double right);
int64_t random_poisson(ts_bitgen *, double), random_geometric(ts_bitgen *, double);
int64_t random_binomial(ts_bitgen *, double p, int64_t n, void *cache);
void random_bounded_uint64_fill(ts_bitgen *, uint64_t low, uint64_t range, intptr_t count, bool masked,
                                uint64_t *out);
#pragma GCC visibility pop

static inline double ts_uniform(ts_generator *g) { return g->bits->next_double(g->bits->state); }

/* `RandomState` rejects by a mask, and `Generator` by Lemire's method. */
static inline int64_t ts_integer(ts_generator *g, int64_t low, int64_t high, bool masked) {
    uint64_t drawn;
    random_bounded_uint64_fill(g->bits, low, (uint64_t)high - 1 - low, 1, masked, &drawn);
    return drawn;
}

/* ---- RandomState: its algorithms are frozen, and NumPy does not export them ---- */

static inline double ts_legacy_exponential(ts_generator *g) { return -log(1.0 - ts_uniform(g)); }

/* Marsaglia's polar method, which gives two numbers. */
static inline double ts_legacy_normal(ts_generator *g) {
    ts_spare *spare = g->spare;
    if (spare->is_there) {
        double kept = spare->value;
        spare->is_there = 0, spare->value = 0.0;
        return kept;
    }
    for (;;) {
        double x = 2.0 * ts_uniform(g) - 1.0, y = 2.0 * ts_uniform(g) - 1.0, square = x * x + y * y;
        if (square >= 1.0 || square == 0.0) continue;
        double factor = sqrt(-2.0 * log(square) / square);
        spare->is_there = 1, spare->value = factor * x;
        return factor * y;
    }
}

/* Rejection from a power law with an exponential tail. */
static inline double ts_legacy_gamma_below_one(ts_generator *g, double shape) {
    for (;;) {
        double u = ts_uniform(g), allowed = ts_legacy_exponential(g);
        double tail = u <= 1.0 - shape ? 0.0 : -log((1.0 - u) / shape);
        double base = u <= 1.0 - shape ? u : 1.0 - shape + shape * tail;
        double x = ts_library_pow(base, 1.0 / shape);
        if (x <= allowed + tail) return x;
    }
}

/* The method of Marsaglia and Tsang. */
static inline double ts_legacy_gamma(ts_generator *g, double shape) {
    if (shape <= 1.0) return shape < 1.0 ? ts_legacy_gamma_below_one(g, shape) : ts_legacy_exponential(g);
    double d = shape - 1.0 / 3.0, c = 1.0 / sqrt(9.0 * d);
    for (;;) {
        double z = ts_legacy_normal(g), root = 1.0 + c * z;
        if (root <= 0.0) continue;
        double cube = root * root * root, u = ts_uniform(g);
        bool is_squeezed = u < 1.0 - 0.0331 * (z * z) * (z * z);
        if (is_squeezed || log(u) < 0.5 * z * z + d * (1.0 - cube + log(cube))) return d * cube;
    }
}

/* For parameters of which one exceeds 1. */
static inline double ts_legacy_beta(ts_generator *g, double a, double b) {
    double first = ts_legacy_gamma(g, a);
    return first / (first + ts_legacy_gamma(g, b));
}

/* Sequential search, which NumPy uses while the rarer outcome is expected at most 30 times. */
static inline int64_t ts_legacy_binomial(ts_generator *g, int64_t n, double chance) {
    double p = chance <= 0.5 ? chance : 1.0 - chance, q = 1.0 - p, mean = n * p;
    double chance_of_none = exp(n * log(q));
    int64_t most = fmin(n, mean + 10.0 * sqrt(mean * q + 1));
    for (;;) {
        double left = ts_uniform(g), mass = chance_of_none;
        for (int64_t k = 0; k <= most; k++) {
            if (left <= mass) return chance <= 0.5 ? k : n - k;
            left -= mass;
            mass = (n - k) * p * mass / ((k + 1) * q);
        }
    }
}

/* ---- The `random` module: a Mersenne Twister, used where it lies in Python's object ---- */

enum { TS_TWISTER_SHIFT = 397 };

__attribute__((noinline, unused)) static void ts_twist(uint32_t *words) {
    for (int k = 0; k < TS_TWISTER_WORDS; k++) {
        int next = k + 1, far = k + TS_TWISTER_SHIFT;
        uint32_t joined = (words[k] & 0x80000000) | (words[next < TS_TWISTER_WORDS ? next : 0] & 0x7fffffff);
        words[k] = words[far < TS_TWISTER_WORDS ? far : far - TS_TWISTER_WORDS] ^ joined >> 1;
        words[k] ^= -(joined & 1) & 0x9908b0df;
    }
}

static inline uint32_t ts_python_word(ts_generator *g) {
    ts_twister *twister = g->twister;
    if (TS_UNLIKELY(twister->next >= TS_TWISTER_WORDS)) ts_twist(twister->words), twister->next = 0;
    uint32_t word = twister->words[twister->next++];
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c5680;
    word ^= word << 15 & 0xefc60000;
    return word ^ word >> 18;
}

static inline double ts_python_uniform(ts_generator *g) {
    int64_t high = ts_python_word(g) >> 5;
    return (high << 26 | ts_python_word(g) >> 6) * 0x1p-53;
}

static inline bool ts_fits_a_word(int64_t start, int64_t stop) {
    return start < stop && (uint64_t)stop - start <= UINT32_MAX;
}

static inline int64_t ts_python_below(ts_generator *g, uint32_t limit) {
    for (;;) {
        uint32_t drawn = ts_python_word(g) >> __builtin_clz(limit);
        if (drawn < limit) return drawn;
    }
}

/* The Box-Muller transform, which gives two numbers. */
static inline double ts_python_gauss(ts_generator *g) {
    ts_spare *spare = g->spare;
    if (!(spare->is_there = !spare->is_there)) return spare->value;
    double angle = ts_python_uniform(g) * (2.0 * M_PI);
    double radius = sqrt(-2.0 * log(1.0 - ts_python_uniform(g)));
    spare->value = sin(angle) * radius;
    return cos(angle) * radius;
}

/* Kinderman and Monahan's ratio of uniforms. Its size is below 13. */
static inline double ts_python_normal(ts_generator *g) {
    const double bound = 0x1.b72cd3f331398p+0; /* 4 exp(-1/2) / sqrt(2) */
    for (;;) {
        double above = ts_python_uniform(g) - 0.5, below = 1.0 - ts_python_uniform(g);
        double z = bound * above / below;
        if (z * z / 4.0 <= -log(below)) return z;
    }
}

#endif
