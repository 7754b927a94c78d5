/* Uniform random numbers from a borrowed generator, of which every distribution is made.

   The usual bit generator of each family is stepped inline, on the state in its own object: PCG64 for
   `Generator`, and the Mersenne Twister for the other two. Any other is called through its pointers. */
#ifndef TS_RANDOM_BITS_H
#define TS_RANDOM_BITS_H

#include <math.h>

#include "numbers.h"
#include "runtime.h"

#define TS_APART __attribute__((noinline, unused)) static

/* Where a draw is made the family is a constant, so the code for the others falls away. */
typedef struct { ts_generator *loan; ts_family family; } ts_rng;

/* The functions of libm itself. vectors.h may give their usual names to libmvec's, which round
   differently; glibc has a second name for each. */
#ifdef TS_LIBMVEC
#define TS_OF_LIBM(name, ...) __attribute__((const)) double libm_##name(__VA_ARGS__) __asm__(#name "f64");
#else
#define TS_OF_LIBM(name, ...) static double (*const libm_##name)(__VA_ARGS__) = name;
#endif
TS_OF_LIBM(log, double) TS_OF_LIBM(log1p, double) TS_OF_LIBM(exp, double) TS_OF_LIBM(pow, double, double)
TS_OF_LIBM(sin, double) TS_OF_LIBM(cos, double) TS_OF_LIBM(acos, double)

/* The compiler would replace `pow` for some constant exponents. */
static inline double libm_power(double base, volatile double exponent) { return libm_pow(base, exponent); }

/* ---- The Mersenne Twister ---- */

enum { TS_TWISTER_SHIFT = 397, TS_TWISTER_REST = TS_TWISTER_WORDS - TS_TWISTER_SHIFT };

TS_INLINE uint32_t ts_twisted(uint32_t word, uint32_t next, uint32_t far) {
    uint32_t joined = (word & 0x80000000) | (next & 0x7fffffff);
    return far ^ joined >> 1 ^ (-(joined & 1) & 0x9908b0df);
}

static inline void ts_twist(uint32_t *words) {
    const int last = TS_TWISTER_WORDS - 1;
    for (int k = 0; k < TS_TWISTER_REST; k++)
        words[k] = ts_twisted(words[k], words[k + 1], words[k + TS_TWISTER_SHIFT]);
    for (int k = TS_TWISTER_REST; k < last; k++)
        words[k] = ts_twisted(words[k], words[k + 1], words[k - TS_TWISTER_REST]);
    words[last] = ts_twisted(words[last], words[0], words[last - TS_TWISTER_REST]);
}

/* Tempers all the words at once, which vectorises, and gives the position of the next. */
TS_APART int ts_temper(ts_generator *loan) {
    uint32_t *restrict words = loan->words, *restrict tempered = loan->tempered;
    if (*loan->position >= TS_TWISTER_WORDS) ts_twist(words), *loan->position = 0;
#pragma omp simd
    for (int k = 0; k < TS_TWISTER_WORDS; k++) {
        uint32_t word = words[k] ^ words[k] >> 11;
        word ^= word << 7 & 0x9d2c5680;
        word ^= word << 15 & 0xefc60000;
        tempered[k] = word ^ word >> 18;
    }
    loan->tempered_count = TS_TWISTER_WORDS;
    return *loan->position;
}

TS_INLINE uint32_t ts_twister_word(ts_generator *loan) {
    int position = *loan->position;
    if (TS_UNLIKELY(position >= loan->tempered_count)) position = ts_temper(loan);
    *loan->position = position + 1;
    return loan->tempered[position];
}

/* The next word that is at most `most`, once it is shifted and masked. Up to every other word is
   rejected, so two are tried for each branch. */
TS_INLINE uint32_t ts_twister_at_most(ts_generator *loan, uint32_t most, int shift, uint32_t mask) {
    for (uint32_t word;;) {
        int position = *loan->position;
        if (TS_UNLIKELY(position + 1 >= loan->tempered_count)) {
            word = ts_twister_word(loan) >> shift & mask;
        } else {
            position += (loan->tempered[position] >> shift & mask) > most;
            word = loan->tempered[position] >> shift & mask;
            *loan->position = position + 1;
        }
        if (word <= most) return word;
    }
}

TS_INLINE bool ts_is_twister(ts_rng g) {
    return g.family == TS_PYTHON_RANDOM || (g.family == TS_RANDOM_STATE && !TS_UNLIKELY(!g.loan->words));
}

/* ---- PCG64: a congruential step of 128 bits, whose halves are folded and rotated ---- */

#define TS_PCG_MULTIPLIER ((ts_uint128)0x2360ed051fc65da4 << 64 | 0x4385df649fccf645)

TS_INLINE uint64_t ts_pcg_output(uint64_t high, uint64_t low) {
    uint64_t folded = high ^ low, turn = high >> 58;
    return folded >> turn | folded << (-turn & 63);
}

TS_INLINE uint64_t ts_pcg_word(ts_pcg *pcg) {
    ts_uint128 state = pcg->stream->state = pcg->stream->state * TS_PCG_MULTIPLIER + pcg->stream->increment;
    return ts_pcg_output(state >> 64, state);
}

TS_INLINE bool ts_is_pcg(ts_rng g) { return g.family == TS_GENERATOR && !TS_UNLIKELY(!g.loan->pcg); }

/* ---- Any bit generator ---- */

TS_INLINE uint64_t ts_bits64(ts_rng g) {
    if (ts_is_pcg(g)) return ts_pcg_word(g.loan->pcg);
    if (!ts_is_twister(g)) return g.loan->bits->next_uint64(g.loan->bits->state);
    uint64_t high = ts_twister_word(g.loan);
    return high << 32 | ts_twister_word(g.loan);
}

TS_INLINE uint32_t ts_bits32(ts_rng g) {
    if (ts_is_twister(g)) return ts_twister_word(g.loan);
    if (!ts_is_pcg(g)) return g.loan->bits->next_uint32(g.loan->bits->state);
    ts_pcg *pcg = g.loan->pcg;
    if (pcg->has_half) return pcg->has_half = 0, pcg->half;
    uint64_t word = ts_pcg_word(pcg);
    pcg->has_half = 1, pcg->half = word >> 32;
    return word;
}

TS_INLINE double ts_uniform_of_word(uint64_t word) { return (int64_t)(word >> 11) * 0x1p-53; }

TS_INLINE double ts_uniform_of_pair(uint32_t high, uint32_t low) {
    return (int32_t)(high >> 5) * 0x1p-27 + (int32_t)(low >> 6) * 0x1p-53;
}

TS_INLINE double ts_uniform(ts_rng g) {
    if (ts_is_pcg(g)) return ts_uniform_of_word(ts_pcg_word(g.loan->pcg));
    if (!ts_is_twister(g)) return g.loan->bits->next_double(g.loan->bits->state);
    uint32_t high = ts_twister_word(g.loan);
    return ts_uniform_of_pair(high, ts_twister_word(g.loan));
}

/* For the distributions that take many, where a call costs less than its code would. */
TS_APART double ts_next_uniform(ts_rng g) { return ts_uniform(g); }

static inline double ts_legacy_uniform(void *loan) { return ts_uniform((ts_rng){loan, TS_RANDOM_STATE}); }

/* The bit generator for NumPy's routines. They must not step a twister behind the tempered words;
   those that `RandomState` shares take only uniform numbers. */
#define TS_BITS(g) (ts_is_twister(g) ? &(ts_bitgen){g.loan, 0, 0, ts_legacy_uniform} : g.loan->bits)

/* ---- NumPy's integers ---- */

/* Narrow integers share a word of 32 bits. What one call of a method leaves of it is lost. */
typedef struct { uint32_t word; int unused; } ts_leftover;

TS_INLINE uint64_t ts_narrow_bits(ts_rng g, int width, ts_leftover *left) {
    if (width >= 32) return width == 64 ? ts_bits64(g) : ts_bits32(g);
    if (left->unused) left->word >>= width;
    else *left = (ts_leftover){ts_bits32(g), 32};
    left->unused -= width;
    return left->word & ((1u << width) - 1);
}

static inline uint64_t ts_mask_for(uint64_t most) { return UINT64_MAX >> __builtin_clzll(most); }

/* From 0 up to and including `most`. `RandomState` rejects by a mask, and `Generator` by Lemire's
   method: the high part of a product is the result, and the low part tells if that is biased. */
TS_INLINE uint64_t ts_rejecting(ts_rng g, uint64_t most, int width, ts_leftover *left) {
    const uint64_t full = UINT64_MAX >> (64 - width);
    for (;;) {
        uint64_t bits = ts_narrow_bits(g, width, left);
        if (g.family == TS_RANDOM_STATE || most == full) {
            if ((bits &= ts_mask_for(most)) <= most) return bits;
            continue;
        }
        uint64_t product = bits * (most + 1), low = product & full;
        if (!TS_UNLIKELY(low <= most && low < (full - most) % (most + 1)))
            return width == 64 ? (ts_uint128)bits * (most + 1) >> 64 : product >> (width & 63);
    }
}

TS_APART uint64_t ts_wide_integer(ts_rng g, uint64_t most) { return ts_rejecting(g, most, 64, 0); }

/* From `low` up to and including `high`, for a dtype of `width` bits. */
TS_INLINE int64_t ts_integer(ts_rng g, int64_t low, int64_t high, int width, ts_leftover *left) {
    uint64_t most = high - low;
    if (TS_UNLIKELY(!most)) return low;
    if (TS_UNLIKELY(width == 64 && most > UINT32_MAX)) return low + ts_wide_integer(g, most);
    if (width >= 32 && ts_is_twister(g)) return low + ts_twister_at_most(g.loan, most, 0, ts_mask_for(most));
    return low + ts_rejecting(g, most, width < 32 ? width : 32, left);
}

TS_INLINE void ts_put_integer(void *out, int64_t k, int64_t value, int width) {
    if (width == 64) ((int64_t *)out)[k] = value;
    else if (width == 32) ((int32_t *)out)[k] = value;
    else if (width == 16) ((int16_t *)out)[k] = value;
    else ((int8_t *)out)[k] = value;
}

#endif
