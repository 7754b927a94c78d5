/* The distributions of `RandomState`. NumPy has frozen their algorithms, and does not export them.
   The order of the arithmetic is part of each. */
#ifndef TS_RANDOM_LEGACY_H
#define TS_RANDOM_LEGACY_H

#include "random_bits.h"

#pragma GCC visibility push(hidden)
double random_loggam(double); /* In NumPy's libnpyrandom.a. */
#pragma GCC visibility pop

static inline double ts_legacy_exponential(ts_rng g) { return -libm_log(1.0 - ts_uniform(g)); }

/* Marsaglia's polar method, which gives two numbers. */
static inline double ts_legacy_normal(ts_rng g) {
    ts_spare *spare = g.loan->spare;
    if (spare->is_there) {
        double kept = spare->value;
        spare->is_there = 0, spare->value = 0.0;
        return kept;
    }
    for (;;) {
        double x = 2.0 * ts_uniform(g) - 1.0, y = 2.0 * ts_uniform(g) - 1.0, square = x * x + y * y;
        if (square >= 1.0 || square == 0.0) continue;
        double factor = sqrt(-2.0 * libm_log(square) / square);
        spare->is_there = 1, spare->value = factor * x;
        return factor * y;
    }
}

static inline double ts_legacy_cauchy(ts_rng g) {
    double first = ts_legacy_normal(g);
    return first / ts_legacy_normal(g);
}

/* The method of Michael, Schucany and Haas: one of the two roots of a quadratic. */
static inline double ts_legacy_wald(ts_rng g, double mean, double scale) {
    double z = ts_legacy_normal(g), y = mean * z * z;
    double root = mean + mean / (2 * scale) * (y - sqrt(4 * scale * y + y * y));
    return ts_next_uniform(g) <= mean / (mean + root) ? root : mean * mean / root;
}

/* Best and Fisher's rejection from a wrapped Cauchy distribution. */
static inline double ts_legacy_vonmises(ts_rng g, double mean, double kappa) {
    if (kappa < 1e-8) return M_PI * (2 * ts_next_uniform(g) - 1);
    double tau = 1 + sqrt(1 + 4 * kappa * kappa), rho = (tau - sqrt(2 * tau)) / (2 * kappa);
    for (double r = kappa < 1e-5 ? 1.0 / kappa + kappa : (1 + rho * rho) / (2 * rho);;) {
        double z = libm_cos(M_PI * ts_next_uniform(g)), cosine = (1 + r * z) / (r + z);
        double c = kappa * (r - cosine), u = ts_next_uniform(g);
        if (!(c * (2 - c) - u >= 0 || libm_log(c / u) + 1 - c >= 0)) continue;
        double angle = mean + (ts_next_uniform(g) < 0.5 ? -libm_acos(cosine) : libm_acos(cosine));
        return (fmod(fabs(angle) + M_PI, 2 * M_PI) - M_PI) * (angle < 0 ? -1 : 1);
    }
}

/* ---- Counts ---- */

/* Kemp's method LK. */
static inline int64_t ts_legacy_logseries(ts_rng g, double p) {
    for (;;) {
        double v = ts_next_uniform(g);
        if (v >= p) return 1;
        double q = 1.0 - libm_exp(libm_log(1.0 - p) * ts_next_uniform(g));
        if (v > q * q) return v >= q ? 1 : 2;
        double count = floor(1 + libm_log(v) / libm_log(q));
        if (v && count >= 1) return count;
    }
}

static inline int64_t ts_legacy_geometric(ts_rng g, double p) {
    double u = ts_uniform(g);
    if (p < 1.0 / 3.0) return ceil(libm_log1p(-u) / libm_log(1 - p));
    int64_t trials = 1;
    for (double mass = p, total = p; u > total; total += mass *= 1.0 - p) trials++;
    return trials;
}

/* Devroye's rejection from a Pareto distribution. */
static inline int64_t ts_legacy_zipf(ts_rng g, double a) {
    double slope = a - 1.0, bound = libm_power(2.0, slope);
    for (;;) {
        double u = 1.0 - ts_next_uniform(g), v = ts_next_uniform(g);
        double rank = floor(libm_power(u, -1.0 / slope));
        if (rank > 0x1p63 || rank < 1.0) continue;
        double ratio = libm_power(1.0 + 1.0 / rank, slope);
        if (v * rank * (ratio - 1.0) / (bound - 1.0) <= ratio / bound) return rank;
    }
}

/* Those of small numbers are kept. Threads that find one at once store the same value. */
static inline double ts_log_factorial(int64_t k) {
    static double kept[1024];
    if ((uint64_t)k >= 1024) return random_loggam(k + 1);
    return kept[k] ? kept[k] : (kept[k] = random_loggam(k + 1));
}

/* Hoermann's transformed rejection, PTRS. */
TS_APART int64_t ts_large_poisson(ts_rng g, double mean) {
    double b = 0.931 + 2.53 * sqrt(mean), a = -0.059 + 0.02483 * b;
    for (;;) {
        double u = ts_uniform(g) - 0.5, v = ts_uniform(g), margin = 0.5 - fabs(u);
        int64_t k = floor((2 * a / margin + b) * u + mean + 0.43);
        if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return k;
        if (k < 0 || (margin < 0.013 && v > margin)) continue;
        double height = libm_log(v) + libm_log(1.1239 + 1.1328 / (b - 3.4)) - libm_log(a / (margin * margin) + b);
        if (height <= -mean + k * libm_log(mean) - ts_log_factorial(k)) return k;
    }
}

static inline int64_t ts_poisson(ts_rng g, double mean) {
    if (mean >= 10) return ts_large_poisson(g, mean);
    int64_t count = 0;
    for (double least = libm_exp(-mean), product = 1.0; mean && (product *= ts_uniform(g)) > least;) count++;
    return count;
}

/* The search for a small binomial count starts again ten deviations above the mean. */
static inline int64_t ts_most_searched(int64_t n, double p) {
    double mean = n * p, reach = mean + 10.0 * sqrt(mean * (1.0 - p) + 1);
    return reach < n ? reach : n;
}

/* Sequential search. */
static inline int64_t ts_small_binomial(ts_rng g, int64_t n, double p) {
    double q = 1.0 - p;
    ts_binomial *last = &g.loan->binomial;
    if (last->p != p || last->n != n) last->n = n, last->p = p, last->chance_of_none = libm_exp(n * libm_log(q));
    for (int64_t most = ts_most_searched(n, p);;) {
        double left = ts_uniform(g), mass = last->chance_of_none;
        for (int64_t k = 0; k <= most; k++) {
            if (!(left > mass)) return k;
            left -= mass;
            mass = (n - k) * p * mass / ((k + 1) * q);
        }
    }
}

static inline double ts_stirling_error(double x) {
    double square = x * x;
    return (13680. - (462. - (132. - (99. - 140. / square) / square) / square) / square) / x / 166320.;
}

/* Whether `height` lies under the binomial's mass at `k`, as a share of that at the mode. */
static inline bool ts_is_under_binomial(double height, int64_t k, int64_t mode, int64_t n, double p) {
    double q = 1.0 - p, variance = n * p * q;
    int64_t away = k > mode ? k - mode : mode - k;
    if (away <= 20 || away >= variance / 2.0 - 1) {
        double odds = p / q, scaled = odds * (n + 1), share = 1.0;
        for (int64_t i = mode + 1; i <= k; i++) share *= scaled / i - odds;
        for (int64_t i = k + 1; i <= mode; i++) share /= scaled / i - odds;
        return !(height > share);
    }
    double slack = away / variance * ((away * (away / 3.0 + 0.625) + 1.0 / 6.0) / variance + 0.5);
    double normal = -away * away / (2 * variance), level = libm_log(height);
    if (level < normal - slack || level > normal + slack) return level < normal - slack;
    double hits = k + 1, misses = n - k + 1, usual_hits = mode + 1, usual_misses = n + 1 - mode;
    double exact = (mode + 0.5) * libm_log(usual_hits / hits) + (n - mode + 0.5) * libm_log(usual_misses / misses) +
                   (k - mode) * libm_log(misses * p / (hits * q));
    /* Stirling's formula would subtract the last two. The frozen stream adds them. */
    return !(level > exact + ts_stirling_error(usual_hits) + ts_stirling_error(usual_misses) +
                         ts_stirling_error(hits) + ts_stirling_error(misses));
}

/* The names that end in `_end` are running totals of the areas of the parts of the envelope. */
static inline ts_binomial ts_binomial_envelope(int64_t n, double p) {
    double q = 1.0 - p, peak = n * p + p, mode = floor(peak);
    double reach = floor(2.195 * sqrt(n * p * q) - 4.6 * q) + 0.5, rise = 0.134 + 20.5 / (15.3 + mode);
    double left = mode + 0.5 - reach, right = mode + 0.5 + reach;
    double left_rate = (peak - left) / (peak - left * p), right_rate = (right - peak) / (right * q);
    left_rate *= 1.0 + left_rate / 2.0, right_rate *= 1.0 + right_rate / 2.0;
    double body_end = reach * (1.0 + 2.0 * rise), left_end = body_end + rise / left_rate;
    return (ts_binomial){n, p, 0.0, reach, rise, left_rate, right_rate, body_end, left_end, left_end + rise / right_rate};
}

/* Kachitvichyanukul and Schmeiser's BTPE: rejection from a triangle, two parallelograms and two
   exponential tails. */
TS_APART int64_t ts_large_binomial(ts_rng g, int64_t n, double p) {
    ts_binomial *e = &g.loan->binomial;
    if (e->p != p || e->n != n) *e = ts_binomial_envelope(n, p);
    int64_t mode = floor(n * p + p);
    double middle = mode + 0.5, left = middle - e->reach, right = middle + e->reach;
    for (;;) {
        double area = ts_uniform(g) * e->right_end, v = ts_uniform(g), x, height;
        if (area <= e->reach) return floor(middle - e->reach * v + area);
        if (area <= e->body_end) {
            x = left + (area - e->reach) / e->rise;
            height = v * e->rise + 1.0 - fabs(mode - x + 0.5) / e->reach;
            if (height > 1.0) continue;
        } else {
            bool is_left = area <= e->left_end;
            x = is_left ? left + libm_log(v) / e->left_rate : right - libm_log(v) / e->right_rate;
            if (x < 0 || floor(x) > n) continue;
            height = is_left ? v * (area - e->body_end) * e->left_rate : v * (area - e->left_end) * e->right_rate;
        }
        if (ts_is_under_binomial(height, floor(x), mode, n, p)) return floor(x);
    }
}

/* It counts the rarer outcome. */
static inline int64_t ts_legacy_binomial(ts_rng g, int64_t n, double chance) {
    double p = chance <= 0.5 ? chance : 1.0 - chance;
    int64_t count = p * n > 30.0 ? ts_large_binomial(g, n, p) : ts_small_binomial(g, n, p);
    return chance <= 0.5 ? count : n - count;
}

static inline double ts_log_ways(int64_t k, int64_t rare, int64_t common, int64_t taken) {
    return ts_log_factorial(k) + ts_log_factorial(rare - k) + ts_log_factorial(taken - k) +
           ts_log_factorial(common - taken + k);
}

/* Stadlober's ratio of uniforms, for the count of the rarer kind among the smaller part of the urn. */
static inline int64_t ts_large_hypergeometric(ts_rng g, int64_t rare, int64_t common, int64_t sample) {
    int64_t all = rare + common, taken = sample < all - sample ? sample : all - sample;
    double share = (double)rare / all, centre = taken * share + 0.5;
    double deviation = sqrt((double)(all - taken) * sample * share * (1.0 - share) / (all - 1) + 0.5);
    double width = 1.7155277699214135 * deviation + 0.8989161620588988;
    double end = fmin((taken < rare ? taken : rare) + 1.0, floor(centre + 16 * deviation));
    double at_mode = ts_log_ways(floor((double)(taken + 1) * (rare + 1) / (all + 2)), rare, common, taken);
    for (;;) {
        double u = ts_next_uniform(g), x = centre + width * (ts_next_uniform(g) - 0.5) / u;
        if (x < 0.0 || x >= end) continue;
        double level = at_mode - ts_log_ways(x, rare, common, taken);
        if (u * (4.0 - u) - 3.0 <= level || (u * (u - level) < 1 && 2.0 * libm_log(u) <= level)) return x;
    }
}

TS_APART int64_t ts_legacy_hypergeometric(ts_rng g, int64_t good, int64_t bad, int64_t sample) {
    int64_t rare = good > bad ? bad : good, rest = good + bad - sample, count = 0;
    if (sample <= 10) { /* One at a time. */
        for (int64_t k = sample; k && count < rare; k--)
            count += (int64_t)(ts_next_uniform(g) + (double)(rare - count) / (rest + k));
        return good > bad ? sample - count : count;
    }
    count = ts_large_hypergeometric(g, rare, good + bad - rare, sample);
    if (good > bad) count = (rest < sample ? rest : sample) - count;
    return rest < sample ? good - count : count;
}

#endif
