/* Draws whose numbers depend on each other: shuffles, samples, and vectors of counts or shares. */
#ifndef TS_RANDOM_SAMPLES_H
#define TS_RANDOM_SAMPLES_H

#include <float.h>

#include "random_arrays.h"
#include "random_python.h"

/* An array with one axis. Its step is in bytes. */
typedef struct { char *data; int64_t length, step, itemsize; } ts_vector;

static inline double ts_at(ts_vector v, int64_t k) {
    return v.itemsize == sizeof(float) ? *(float *)(v.data + k * v.step) : *(double *)(v.data + k * v.step);
}

/* ---- Shuffles ---- */

/* The Fisher-Yates shuffle, for fewer than 2^32 items. A rejected position swaps the last item with
   itself, as a branch on it could not be predicted. */
TS_INLINE void ts_shuffle(ts_rng g, ts_vector x) {
    for (int64_t last = x.length - 1; last > 0;) {
        /* Positions take the same number of bits down to `end`. Python takes enough for `last + 1`. */
        int is_python = g.family == TS_PYTHON_RANDOM, unused = __builtin_clz(last + is_python);
        for (int64_t end = (UINT32_MAX >> unused >> 1) + 1 - is_python; last >= end;) {
            int64_t other = is_python ? ts_bits32(g) >> unused : ts_bits32(g) & UINT32_MAX >> unused;
            int64_t rejected = (last - other) >> 63; /* It is 0 or -1. */
            char *a = x.data + last * x.step, *b = x.data + (other + (rejected & (last - other))) * x.step;
            char held[2][16];
            __builtin_memcpy(held[0], a, x.itemsize), __builtin_memcpy(held[1], b, x.itemsize);
            __builtin_memcpy(a, held[1], x.itemsize), __builtin_memcpy(b, held[0], x.itemsize);
            last -= 1 + rejected;
        }
    }
}

/* The shuffle within `Generator.choice`, which rejects by Lemire's method, and stops at `first`. */
static inline void ts_shuffle_down_to(ts_rng g, int64_t *x, int64_t length, int64_t first) {
    for (int64_t last = length - 1; last >= first; last--) {
        int64_t other = ts_integer(g, 0, last, 64, 0), held = x[other];
        x[other] = x[last], x[last] = held;
    }
}

/* ---- Samples without replacement, of `count` positions below `length` ---- */

/* A hash set of positions, by linear probing. Its slots hold a position plus one, or 0. */
typedef struct { int64_t *slots, mask; } ts_position_set;

static inline int64_t ts_slots_for(int64_t count) { return ts_mask_for(2 * count | 1) + 1; }

static inline ts_position_set ts_no_positions(int64_t *scratch, int64_t count) {
    return (ts_position_set){__builtin_memset(scratch, 0, ts_slots_for(count) * 8), ts_slots_for(count) - 1};
}

/* Adds a position, and tells whether it is new. */
static inline bool ts_add_position(ts_position_set set, int64_t position) {
    int64_t at = position & set.mask;
    while (set.slots[at] && set.slots[at] != position + 1) at = (at + 1) & set.mask;
    return !set.slots[at] && (set.slots[at] = position + 1);
}

/* Each family samples from a list of all positions if the sample is a large part of them. */
static inline bool ts_lists_all(ts_family family, int64_t length, int64_t count, bool shuffles) {
    if (family == TS_GENERATOR) return length > 10000 && count > length / (shuffles ? 50 : 20);
    int64_t table = count > 5;
    while (table && table < 3 * count) table *= 4;
    return length <= 21 + table;
}

static inline int64_t ts_sample_scratch(ts_family family, int64_t length, int64_t count, bool shuffles) {
    return ts_lists_all(family, length, count, shuffles) ? length : ts_slots_for(count);
}

static inline int64_t *ts_all_positions(int64_t *scratch, int64_t length) {
    for (int64_t k = 0; k < length; k++) scratch[k] = k;
    return scratch;
}

/* The tail of a shuffle, or else Floyd's algorithm. */
static inline void ts_sample(ts_rng g, int64_t length, bool shuffles, int64_t *out, int64_t count,
                             int64_t *scratch) {
    int64_t rest = length - count;
    if (ts_lists_all(g.family, length, count, shuffles)) {
        ts_shuffle_down_to(g, ts_all_positions(scratch, length), length, rest ? rest : 1);
        __builtin_memcpy(out, scratch + rest, count * sizeof *out);
        return;
    }
    ts_position_set taken = ts_no_positions(scratch, count);
    for (int64_t k = 0; k < count; k++)
        if (!ts_add_position(taken, out[k] = ts_integer(g, 0, rest + k, 64, 0)))
            ts_add_position(taken, out[k] = rest + k);
    if (shuffles) ts_shuffle_down_to(g, out, count, 1);
}

/* The head of a whole shuffle. */
static inline void ts_legacy_sample(ts_rng g, int64_t length, int64_t *out, int64_t count, int64_t *scratch) {
    ts_shuffle(g, (ts_vector){(char *)ts_all_positions(scratch, length), length, 8, 8});
    __builtin_memcpy(out, scratch, count * sizeof *out);
}

static inline void ts_python_sample(ts_rng g, int64_t length, int64_t *out, int64_t count, int64_t *scratch) {
    if (ts_lists_all(g.family, length, count, true)) {
        for (int64_t *pool = ts_all_positions(scratch, length), k = 0; k < count; k++) {
            int64_t at = ts_python_below(g, length - k);
            out[k] = pool[at], pool[at] = pool[length - k - 1];
        }
        return;
    }
    ts_position_set taken = ts_no_positions(scratch, count);
    for (int64_t k = 0; k < count;) k += ts_add_position(taken, out[k] = ts_python_below(g, length));
}

/* ---- Weighted choices ---- */

/* Whether they sum to 1, with at least `needed` above 0. The test is a little stricter than NumPy's,
   so that the rounding of the sum does not matter. */
static inline bool ts_are_probabilities(ts_vector p, int64_t needed) {
    double total = 0.0;
    int64_t negative = 0;
#pragma omp simd reduction(+ : total, needed, negative)
    for (int64_t k = 0; k < p.length; k++)
        total += ts_at(p, k), needed -= ts_at(p, k) > 0, negative += ts_at(p, k) < 0;
    double tolerance = p.itemsize == sizeof(float) ? 3.4e-4 : 1.4e-8;
    return needed <= 0 && !negative && fabs(total - 1.0) < tolerance - p.length * 0x1p-53;
}

/* The first position whose share of the running total exceeds `u`, by a search without branches. */
static inline int64_t ts_weighted_position(double u, const double *ends, int64_t length, double total) {
    int64_t first = 0;
    for (int64_t half; (half = length / 2); length -= half)
        first += -(int64_t)(ends[first + half - 1] / total <= u) & half;
    return first;
}

/* The searches for a block of numbers go in step, so that none waits for another's loads. */
TS_APART void ts_fill_weighted(ts_rng g, const double *ends, int64_t length, int64_t *out, int64_t count) {
    for (int size; (size = ts_block_for(count)); out += size, count -= size) {
        double u[TS_DRAW_BLOCK];
        ts_fill_uniform(g, u, size);
        __builtin_memset(out, 0, size * sizeof *out);
        for (int64_t left = length, half; (half = left / 2); left -= half)
            for (int k = 0; k < size; k++) out[k] += -(int64_t)(ends[out[k] + half - 1] <= u[k]) & half;
    }
}

/* Without replacement it goes in rounds. Each draws as many as are missing, from the weights that
   earlier rounds have left, and keeps the first of equal positions. */
static inline void ts_choose(ts_rng g, ts_vector p, bool replaces, int64_t *out, int64_t count, void *scratch) {
    double *ends = scratch;
    bool *is_taken = replaces ? 0 : __builtin_memset(ends + p.length, 0, p.length);
    for (int64_t found = 0; found < count;) {
        double total = 0.0;
        for (int64_t k = 0; k < p.length; k++) ends[k] = total += found && is_taken[k] ? 0.0 : ts_at(p, k);
        if (count >= TS_FEW_DRAWS && count - found > p.length / 64) { /* They repay dividing all the ends. */
#pragma omp simd
            for (int64_t k = 0; k < p.length; k++) ends[k] /= total;
            ts_fill_weighted(g, ends, p.length, out + found, count - found);
        } else {
            for (int64_t k = found; k < count; k++) out[k] = ts_weighted_position(ts_uniform(g), ends, p.length, total);
        }
        if (replaces) return;
        for (int64_t k = found; k < count; k++)
            if (!is_taken[out[k]]) is_taken[out[found++] = out[k]] = true;
    }
}

/* ---- Each of these fills the rows of a result whose last axis is as long as its vector ---- */

/* The last weight is whatever the others leave. */
static inline bool ts_are_outcomes(ts_vector p) {
    long double total = 0.0;
    for (int64_t k = 0; k < p.length; total += k < p.length - 1 ? ts_at(p, k) : 0.0, k++)
        if (!ts_is_chance(ts_at(p, k))) return false;
    return p.length && total + p.length * LDBL_EPSILON <= 1.0 + 0.99e-12;
}

/* One binomial draw for each outcome, from the trials and the weight that are left. */
static inline void ts_multinomial(ts_rng g, int64_t n, ts_vector p, bool is_frozen, int64_t *out, int64_t count) {
    __builtin_memset(out, 0, count * sizeof *out);
    for (int64_t *row = out; row < out + count; row += p.length) {
        double weight = 1.0;
        int64_t left = n;
        for (int64_t k = 0; k < p.length - 1 && (left > 0 || !k); weight -= ts_at(p, k++))
            left -= row[k] = is_frozen ? ts_legacy_binomial(g, left, ts_at(p, k) / weight)
                : random_binomial(TS_BITS(g), ts_at(p, k) / weight, left, g.loan->binomial_cache);
        if (left > 0) row[p.length - 1] = left;
    }
}

/* Whether all are positive, and one at least reaches `floor`. */
static inline bool ts_are_concentrations(ts_vector alpha, double floor) {
    bool is_reached = false;
    for (int64_t k = 0; k < alpha.length; is_reached |= ts_at(alpha, k++) >= floor)
        if (!(ts_at(alpha, k) > 0)) return false;
    return is_reached;
}

static inline void ts_dirichlet(ts_rng g, ts_vector alpha, double *out, int64_t count) {
    for (double *row = out; row < out + count; row += alpha.length) {
        double total = 0.0;
        for (int64_t k = 0; k < alpha.length; k++) total += row[k] = ts_gamma(g, ts_at(alpha, k));
        for (int64_t k = 0; k < alpha.length; k++) row[k] *= 1.0 / total;
    }
}

#endif
