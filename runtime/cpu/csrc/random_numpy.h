/* The distributions of NumPy's `Generator`, and those that it has in common with `RandomState`. */
#ifndef TS_RANDOM_NUMPY_H
#define TS_RANDOM_NUMPY_H

#include "random_legacy.h"

/* The routines of NumPy's libnpyrandom.a. */
#pragma GCC visibility push(hidden)
typedef double ts_takes_none(ts_bitgen *), ts_takes_one(ts_bitgen *, double);
typedef double ts_takes_two(ts_bitgen *, double, double);
typedef double ts_takes_three(ts_bitgen *, double, double, double);
typedef int64_t ts_counts(ts_bitgen *, double);
ts_takes_none random_standard_normal, random_standard_exponential, random_standard_cauchy;
ts_takes_one random_standard_gamma, random_exponential, random_chisquare, random_standard_t;
ts_takes_one random_pareto, random_weibull, random_power, random_rayleigh;
ts_takes_two random_uniform, random_normal, random_lognormal, random_gamma, random_beta, random_f;
ts_takes_two random_laplace, random_gumbel, random_logistic, random_wald, random_vonmises;
ts_takes_two random_noncentral_chisquare;
ts_takes_three random_triangular, random_noncentral_f;
ts_counts random_poisson, random_geometric, random_zipf, random_logseries;
float random_standard_normal_f(ts_bitgen *), random_standard_exponential_f(ts_bitgen *);
float random_standard_gamma_f(ts_bitgen *, float);
int64_t random_negative_binomial(ts_bitgen *, double n, double p);
int64_t random_hypergeometric(ts_bitgen *, int64_t good, int64_t bad, int64_t sample);
int64_t random_binomial(ts_bitgen *, double p, int64_t n, void *cache);
#pragma GCC visibility pop

/* NumPy takes -0.0 to be negative. */
static inline bool ts_non_negative(double x) { return x >= 0 && !signbit(x); }

static inline bool ts_is_chance(double p) { return ts_non_negative(p) && p <= 1; }

/* ---- The ziggurat method, for normal and exponential numbers ----

   A word of 64 bits picks one of 256 layers and a point in it. Nearly always the point lies in the
   layer's core, and the result is one product. That case is inline here, and NumPy's routine handles
   the others. The table is NumPy's too: it is learnt by giving the routine chosen words. It has the
   normal layers once for each sign, as the branch on the sign is what makes the routine slow. */

typedef struct { int64_t core; double step; } ts_layer;
typedef struct {
    ts_takes_none *routine;
    ts_layer *layers;
    int layer_shift, layer_count, point_shift, point_bits;
} ts_ziggurat;

__attribute__((unused)) static ts_layer ts_normal_layers[512], ts_exponential_layers[256], ts_single_layers[512];
static const ts_ziggurat TS_NORMAL_ZIGGURAT = {random_standard_normal, ts_normal_layers, 0, 512, 9, 52};
static const ts_ziggurat TS_EXPONENTIAL_ZIGGURAT = {random_standard_exponential, ts_exponential_layers, 3, 256, 11, 53};

/* The one for float32 takes words of 32 bits. Its products are exact as doubles, so they round alike. */
static inline double ts_single_routine(ts_bitgen *bits) { return random_standard_normal_f(bits); }
static const ts_ziggurat TS_SINGLE_ZIGGURAT = {ts_single_routine, ts_single_layers, 0, 512, 9, 23};

/* A bit generator that gives the words from `next` to `end`, and then those of `rest`. */
typedef struct { ts_bitgen *rest; const uint64_t *next, *end; int overdrawn; } ts_replay;

static inline uint64_t ts_replayed_word(void *state) {
    ts_replay *replay = state;
    if (replay->next < replay->end) return *replay->next++;
    replay->overdrawn++;
    return replay->rest ? replay->rest->next_uint64(replay->rest->state) : 0;
}

/* Without a `rest`, ever smaller numbers bring any rejection to an end. */
static inline uint32_t ts_replayed_half(void *state) {
    ts_replay *replay = state;
    if (replay->next < replay->end) return *replay->next++;
    replay->overdrawn++;
    return replay->rest ? replay->rest->next_uint32(replay->rest->state) : INT32_MAX / replay->overdrawn;
}

/* Only PCG64 has more than one word of 64 bits replayed. */
static inline double ts_replayed_uniform(void *state) {
    ts_replay *replay = state;
    if (replay->next < replay->end) return ts_uniform_of_word(*replay->next++);
    replay->overdrawn++;
    return replay->rest ? replay->rest->next_double(replay->rest->state) : 0.5 / replay->overdrawn;
}

static inline double ts_replayed(const ts_ziggurat *kind, ts_replay *replay) {
    return kind->routine(&(ts_bitgen){replay, ts_replayed_word, ts_replayed_half, ts_replayed_uniform});
}

/* A point is in the core if the routine needs no further number for it. */
TS_APART void ts_learn_layer(const ts_ziggurat *kind, uint64_t number) {
    int64_t last = 0;
    for (int64_t bit = INT64_C(1) << (kind->point_bits - 1); bit; bit >>= 1) {
        uint64_t word = (uint64_t)(last | bit) << kind->point_shift | number << kind->layer_shift;
        ts_replay replay = {0, &word, &word + 1};
        double x = ts_replayed(kind, &replay);
        if (replay.overdrawn) continue;
        if (!last) kind->layers[number].step = x / bit; /* That is exact, as `bit` is a power of two. */
        last |= bit;
    }
    __atomic_store_n(&kind->layers[number].core, last ? last : -1, __ATOMIC_RELEASE);
}

/* A layer's core is 0 until it is first met. Threads that learn it at once store the same values. */
TS_APART double ts_outside_core(const ts_ziggurat *kind, ts_replay *replay) {
    int number = *replay->next >> kind->layer_shift & (kind->layer_count - 1);
    if (!kind->layers[number].core) ts_learn_layer(kind, number);
    return ts_replayed(kind, replay);
}

/* If so, `out` gets the number that the word stands for. */
TS_INLINE bool ts_is_in_core(const ts_ziggurat *kind, uint64_t word, double *out) {
    ts_layer *layer = &kind->layers[word >> kind->layer_shift & (kind->layer_count - 1)];
    int64_t point = word >> kind->point_shift & ((INT64_C(1) << kind->point_bits) - 1);
    if (TS_UNLIKELY(point >= __atomic_load_n(&layer->core, __ATOMIC_ACQUIRE))) return false;
    return *out = point * layer->step, true;
}

TS_APART double ts_finish_ziggurat(const ts_ziggurat *kind, ts_bitgen *bits, uint64_t word) {
    return ts_outside_core(kind, &(ts_replay){bits, &word, &word + 1});
}

TS_INLINE double ts_by_ziggurat(ts_rng g, const ts_ziggurat *kind) {
    uint64_t word = ts_bits64(g);
    double x;
    return ts_is_in_core(kind, word, &x) ? x : ts_finish_ziggurat(kind, g.loan->bits, word);
}

/* ---- What both families make of their own normal and exponential numbers ---- */

TS_INLINE double ts_normal(ts_rng g) {
    return g.family == TS_GENERATOR ? ts_by_ziggurat(g, &TS_NORMAL_ZIGGURAT) : ts_legacy_normal(g);
}

TS_INLINE double ts_exponential(ts_rng g) {
    return g.family == TS_GENERATOR ? ts_by_ziggurat(g, &TS_EXPONENTIAL_ZIGGURAT) : ts_legacy_exponential(g);
}

/* Rejection from a power law with an exponential tail. */
static inline double ts_gamma_up_to_one(ts_rng g, double shape) {
    while (shape) {
        double u = shape < 1.0 ? ts_uniform(g) : 0.0, allowed = ts_exponential(g);
        if (shape == 1.0) return allowed;
        double tail = u <= 1.0 - shape ? 0.0 : -libm_log((1.0 - u) / shape);
        double base = u <= 1.0 - shape ? u : 1.0 - shape + shape * tail;
        double x = libm_power(base, 1.0 / shape);
        if (x <= allowed + tail) return x;
    }
    return 0.0;
}

/* The method of Marsaglia and Tsang. */
static inline double ts_gamma(ts_rng g, double shape) {
    if (shape <= 1.0) return ts_gamma_up_to_one(g, shape);
    double d = shape - 1.0 / 3.0, c = 1.0 / sqrt(9.0 * d);
    for (;;) {
        double z = ts_normal(g), root = 1.0 + c * z;
        if (root <= 0.0) continue;
        double cube = root * root * root, u = ts_uniform(g);
        bool is_squeezed = u < 1.0 - 0.0331 * (z * z) * (z * z);
        if (is_squeezed || libm_log(u) < 0.5 * z * z + d * (1.0 - cube + libm_log(cube))) return d * cube;
    }
}

static inline double ts_chisquare(ts_rng g, double df) { return 2.0 * ts_gamma(g, df / 2.0); }

static inline double ts_student(ts_rng g, double df) {
    double z = ts_normal(g);
    return sqrt(df / 2) * z / sqrt(ts_gamma(g, df / 2));
}

/* An F distribution, given the chi-squared number of its numerator. */
static inline double ts_fisher(ts_rng g, double above, double dfnum, double dfden) {
    return above * dfden / (ts_chisquare(g, dfden) * dfnum);
}

static inline double ts_legacy_noncentral(ts_rng g, double df, double shift) {
    if (!shift || df <= 1) return ts_chisquare(g, df + 2 * ts_poisson(g, shift / 2.0));
    double others = ts_chisquare(g, df - 1), z = ts_legacy_normal(g) + sqrt(shift);
    return others + z * z;
}

/* Joehnk's method, which goes by logarithms where both powers underflow. */
static inline double ts_legacy_small_beta(ts_rng g, double a, double b) {
    for (;;) {
        double u = ts_next_uniform(g), v = ts_next_uniform(g);
        double x = libm_power(u, 1.0 / a), y = libm_power(v, 1.0 / b);
        if (x + y > 1.0) continue;
        if (x + y > 0) return x / (x + y);
        double log_x = libm_log(u) / a, log_y = libm_log(v) / b, top = log_x > log_y ? log_x : log_y;
        return libm_exp(log_x - top - libm_log(libm_exp(log_x - top) + libm_exp(log_y - top)));
    }
}

static inline double ts_beta(ts_rng g, double a, double b) {
    if (a <= 1.0 && b <= 1.0)
        return g.family == TS_GENERATOR ? random_beta(g.loan->bits, a, b) : ts_legacy_small_beta(g, a, b);
    double first = ts_gamma(g, a);
    return first / (first + ts_gamma(g, b));
}

#endif
