/* Arrays of the standard draws, a block at a time, in loops that vectorise or have no branches.

   Every result takes at least one number from the generator. So a block that has no more numbers than
   results are missing is always used up, and the generator ends where single draws would leave it. */
#ifndef TS_RANDOM_ARRAYS_H
#define TS_RANDOM_ARRAYS_H

#include "random_numpy.h"

enum { TS_DRAW_BLOCK = 1024, TS_FEW_DRAWS = 16, TS_PCG_LANES = 32 };

static inline int ts_block_for(int64_t missing) { return missing < TS_DRAW_BLOCK ? missing : TS_DRAW_BLOCK; }

/* ---- Bits, for up to one block ---- */

/* Several steps of a congruential generator are one step with other constants. So each state can be
   made from the one that lies `TS_PCG_LANES` before it, which pays where vectors multiply 64 bits. */
TS_APART void ts_fill_pcg(ts_pcg *pcg, uint64_t *words, int count) {
    ts_uint128 start = pcg->stream->state, state = start, increment = pcg->stream->increment;
    uint64_t highs[TS_DRAW_BLOCK], lows[TS_DRAW_BLOCK];
    int in_order = count;
#ifdef __AVX512DQ__
    if (count >= 2 * TS_PCG_LANES) in_order = TS_PCG_LANES;
#endif
    for (int k = 0; k < in_order; k++) {
        state = state * TS_PCG_MULTIPLIER + increment;
        words[k] = ts_pcg_output(highs[k] = state >> 64, lows[k] = state);
    }
    if (in_order < count) {
        ts_uint128 factor = TS_PCG_MULTIPLIER;
        for (int steps = 1; steps < TS_PCG_LANES; steps *= 2) factor *= factor;
        ts_uint128 term = state - start * factor;
        uint64_t factor_high = factor >> 64, factor_low = factor, term_high = term >> 64, term_low = term;
#pragma omp simd safelen(TS_PCG_LANES)
        for (int k = TS_PCG_LANES; k < count; k++) {
            uint64_t high = highs[k - TS_PCG_LANES], low = lows[k - TS_PCG_LANES];
            /* The product of the low halves has 128 bits, and is put together from parts of 32. */
            uint64_t a = low >> 32, b = low & UINT32_MAX, c = factor_low >> 32, d = factor_low & UINT32_MAX;
            uint64_t middle = a * d + (b * d >> 32), other = b * c + (middle & UINT32_MAX);
            high = high * factor_low + low * factor_high + a * c + (middle >> 32) + (other >> 32) + term_high;
            lows[k] = low = low * factor_low + term_low;
            highs[k] = high += low < term_low;
            words[k] = ts_pcg_output(high, low);
        }
        state = (ts_uint128)highs[count - 1] << 64 | lows[count - 1];
    }
    pcg->stream->state = state;
}

TS_APART void ts_fill_bits32(ts_rng g, uint32_t *words, int count) {
    uint32_t *end = words + count;
    if (count >= TS_FEW_DRAWS && ts_is_pcg(g)) {
        if (g.loan->pcg->has_half) *words++ = ts_bits32(g);
        uint64_t whole[TS_DRAW_BLOCK / 2];
        int pairs = (end - words) / 2;
        ts_fill_pcg(g.loan->pcg, whole, pairs);
#pragma omp simd
        for (int k = 0; k < pairs; k++) words[2 * k] = whole[k], words[2 * k + 1] = whole[k] >> 32;
        words += 2 * pairs;
        g.loan->pcg->half = words[-1]; /* It stays in the state once it is used. */
    }
    while (end - words >= TS_FEW_DRAWS && ts_is_twister(g)) {
        int position = *g.loan->position < g.loan->tempered_count ? *g.loan->position : ts_temper(g.loan);
        int ready = TS_TWISTER_WORDS - position, taken = ready < end - words ? ready : end - words;
        __builtin_memcpy(words, g.loan->tempered + position, taken * sizeof *words);
        words += taken, *g.loan->position = position + taken;
    }
    while (words < end) *words++ = ts_bits32(g);
}

/* ---- Any count of numbers ---- */

TS_APART void ts_fill_uniform(ts_rng g, double *out, int64_t count) {
    for (int size; count >= TS_FEW_DRAWS && ts_is_pcg(g); out += size, count -= size) {
        uint64_t words[TS_DRAW_BLOCK];
        ts_fill_pcg(g.loan->pcg, words, size = ts_block_for(count));
#pragma omp simd
        for (int k = 0; k < size; k++) out[k] = ts_uniform_of_word(words[k]);
    }
    for (int size; count >= TS_FEW_DRAWS && ts_is_twister(g); out += size, count -= size) {
        uint32_t words[TS_DRAW_BLOCK];
        size = ts_block_for(2 * count) / 2;
        ts_fill_bits32(g, words, 2 * size);
#pragma omp simd
        for (int k = 0; k < size; k++) out[k] = ts_uniform_of_pair(words[2 * k], words[2 * k + 1]);
    }
    while (count--) *out++ = ts_uniform(g);
}

/* Like `ts_integer`, but a rejected number is stored too, and then written over. */
TS_INLINE void ts_fill_integers(ts_rng g, void *out, int64_t count, int64_t low, int64_t high, int width) {
    const int part = width < 32 ? width : 32, parts = 32 / part;
    const uint64_t most = high - low, full = UINT32_MAX >> (32 - part);
    if (count < TS_FEW_DRAWS || !most || most > full) {
        ts_leftover left = {0};
        for (int64_t k = 0; k < count; k++) ts_put_integer(out, k, ts_integer(g, low, high, width, &left), width);
        return;
    }
    const uint64_t mask = ts_mask_for(most), biased = (full - most) % (most + 1);
    for (int64_t found = 0; found < count;) {
        uint32_t words[TS_DRAW_BLOCK];
        int size = ts_block_for((count - found + parts - 1) / parts);
        ts_fill_bits32(g, words, size);
        for (int k = 0; k < size; k++)
            for (int shift = 0; shift < 32 && (parts == 1 || found < count); shift += part) {
                uint64_t bits = words[k] >> shift & full, product = bits * (most + 1);
                bool is_masked = g.family == TS_RANDOM_STATE || width == 1;
                ts_put_integer(out, found, low + (is_masked ? bits & mask : product >> part), width);
                found += width == 1 || (is_masked ? (bits & mask) <= most : (product & full) >= biased);
            }
    }
}

/* One copy for each width, rather than for each draw of a program. */
#define TS_FILL_INTEGERS(width) \
    TS_APART void ts_fill_integers##width(ts_rng g, void *out, int64_t count, int64_t low, int64_t high) { \
        ts_fill_integers(g, out, count, low, high, width); \
    }
TS_FILL_INTEGERS(1) TS_FILL_INTEGERS(8) TS_FILL_INTEGERS(16) TS_FILL_INTEGERS(32) TS_FILL_INTEGERS(64)

/* Gives the end of what it has made of the words. A point outside its layer's core takes further
   ones from among them, while they last. */
TS_INLINE double *ts_use_words(ts_rng g, const ts_ziggurat *kind, const uint64_t *word, int count, double *out) {
    for (const uint64_t *end = word + count; word < end; out++) {
        if (!TS_UNLIKELY(!ts_is_in_core(kind, *word, out))) word++;
        else {
            ts_replay replay = {g.loan->bits, word, end};
            *out = ts_outside_core(kind, &replay), word = replay.next;
        }
    }
    return out;
}

TS_INLINE void ts_fill_by_ziggurat(ts_rng g, const ts_ziggurat *kind, double *out, int64_t count) {
    double *end = out + count;
    while (end - out >= TS_FEW_DRAWS && ts_is_pcg(g)) {
        uint64_t words[TS_DRAW_BLOCK];
        int size = ts_block_for(end - out);
        ts_fill_pcg(g.loan->pcg, words, size);
        out = ts_use_words(g, kind, words, size, out);
    }
    while (out < end) *out++ = ts_by_ziggurat(g, kind);
}

TS_APART void ts_fill_single_normal(ts_rng g, float *out, int64_t count) {
    for (int size, made; (size = ts_block_for(count)); out += made, count -= made) {
        uint32_t halves[TS_DRAW_BLOCK];
        uint64_t words[TS_DRAW_BLOCK];
        double numbers[TS_DRAW_BLOCK];
        ts_fill_bits32(g, halves, size);
        for (int k = 0; k < size; k++) words[k] = halves[k];
        made = ts_use_words(g, &TS_SINGLE_ZIGGURAT, words, size, numbers) - numbers;
        for (int k = 0; k < made; k++) out[k] = numbers[k];
    }
}

/* The polar method in stages: the points within the circle, their logarithms, and the rest. */
TS_APART void ts_fill_legacy_normal(ts_rng g, double *out, int64_t count) {
    double *end = out + count;
    if (count && g.loan->spare->is_there) *out++ = ts_legacy_normal(g);
    while (end - out >= TS_FEW_DRAWS) {
        double points[TS_DRAW_BLOCK], squares[TS_DRAW_BLOCK / 2], logarithms[TS_DRAW_BLOCK / 2];
        int64_t tried = ts_block_for(end - out) / 2, kept = 0;
        ts_fill_uniform(g, points, 2 * tried);
        for (int k = 0; k < tried; k++) {
            double x = 2.0 * points[2 * k] - 1.0, y = 2.0 * points[2 * k + 1] - 1.0, square = x * x + y * y;
            out[2 * kept] = y, out[2 * kept + 1] = x, squares[kept] = square;
            kept += (square < 1.0) & (square > 0.0);
        }
        for (int k = 0; k < kept; k++) logarithms[k] = libm_log(squares[k]);
#pragma omp simd
        for (int64_t k = 0; k < kept; k++) {
            double factor = sqrt(-2.0 * logarithms[k] / squares[k]);
            out[2 * k] *= factor, out[2 * k + 1] *= factor;
        }
        out += 2 * kept;
    }
    while (out < end) *out++ = ts_legacy_normal(g);
}

TS_APART void ts_fill_modern_normal(ts_rng g, double *out, int64_t count) {
    ts_fill_by_ziggurat(g, &TS_NORMAL_ZIGGURAT, out, count);
}

TS_INLINE void ts_fill_normal(ts_rng g, double *out, int64_t count) {
    (g.family == TS_GENERATOR ? ts_fill_modern_normal : ts_fill_legacy_normal)(g, out, count);
}

TS_APART void ts_fill_exponential(ts_rng g, double *out, int64_t count) {
    if (g.family == TS_GENERATOR) return ts_fill_by_ziggurat(g, &TS_EXPONENTIAL_ZIGGURAT, out, count);
    ts_fill_uniform(g, out, count);
    for (int64_t k = 0; k < count; k++) out[k] = -libm_log(1.0 - out[k]);
}

/* Below a mean of 10, a count is the number of uniform factors that keep a product above a bound.
   Only one lane of these vectors is used. They select without a branch, which C's scalars cannot. */
TS_APART void ts_fill_poisson(ts_rng g, int64_t *out, int64_t count, double mean) {
    typedef double floats __attribute__((vector_size(16)));
    typedef int64_t masks __attribute__((vector_size(16)));
    int64_t found = 0;
    if (count >= TS_FEW_DRAWS && mean > 0 && mean < 10) {
        double factors[TS_DRAW_BLOCK];
        floats least = {libm_exp(-mean)}, one = {1.0}, product = one;
        for (int64_t so_far = 0, size; (size = ts_block_for(count - found));) {
            ts_fill_uniform(g, factors, size);
            for (int k = 0; k < size; k++) {
                product *= (floats){factors[k]};
                masks goes_on = (masks)(product > least); /* It is 0 or -1. */
                product = (floats)(((masks)product & goes_on) | ((masks)one & ~goes_on));
                out[found] = so_far, found += 1 + goes_on[0], so_far = (so_far + 1) & goes_on[0];
            }
        }
    }
    while (found < count) out[found++] = ts_poisson(g, mean);
}

TS_INLINE int64_t ts_binomial_count(ts_rng g, int64_t n, double p) {
    return g.family == TS_GENERATOR ? random_binomial(g.loan->bits, p, n, g.loan->binomial_cache)
                                    : ts_legacy_binomial(g, n, p);
}

/* The sequential searches of a block go in step. One that has ended has nothing left, and so stays. */
TS_APART void ts_fill_binomial(ts_rng g, int64_t *out, int64_t count, int64_t n, double chance) {
    double p = chance <= 0.5 ? chance : 1.0 - chance;
    int64_t found = 0;
    if (count >= TS_FEW_DRAWS && p * n > 0 && p * n <= 30.0) {
        /* Versions of NumPy round the chance of no success differently. A first draw leaves it behind. */
        typedef struct { int is_set; double p; int64_t n; double chance_of_none; } head_of_cache;
        out[found++] = ts_binomial_count(g, n, chance);
        double none = g.family == TS_GENERATOR ? ((head_of_cache *)g.loan->binomial_cache)->chance_of_none
                                               : g.loan->binomial.chance_of_none;
        for (int64_t most = ts_most_searched(n, p), size; (size = ts_block_for(count - found));) {
            double left[TS_DRAW_BLOCK], passed[TS_DRAW_BLOCK], mass = none;
            ts_fill_uniform(g, left, size);
            __builtin_memset(passed, 0, size * sizeof *passed);
            for (int64_t step = 0; step <= most; mass = (n - step) * p * mass / ((step + 1) * (1.0 - p)), step++)
#pragma omp simd
                for (int k = 0; k < size; k++) passed[k] += left[k] > mass ? 1.0 : 0.0, left[k] -= mass;
            for (int k = 0; k < size; found += passed[k++] <= most)
                out[found] = chance <= 0.5 ? (int64_t)passed[k] : n - (int64_t)passed[k];
        }
    }
    while (found < count) out[found++] = ts_binomial_count(g, n, chance);
}

#endif
