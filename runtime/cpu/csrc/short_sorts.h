/* Sorts many short rows at once, each in a lane of its own, by a sorting network. The inner loops
   have the signature of `ts_sort`. */
#ifndef TS_SHORT_SORTS_H
#define TS_SHORT_SORTS_H

#include "routines.h"

enum { TS_SHORT_ROW = 32, TS_SORTED_TOGETHER = 32 };

#define TS_EACH_KEY(lane) _Pragma("omp simd") for (int lane = 0; lane < TS_SORTED_TOGETHER; lane++)

#define TS_COPY_KEYS(key, to, to_step, from, from_step)                                           \
    if (to_step == from_step) TS_EACH_KEY(lane) ((key *)(to))[lane] = ((key *)(from))[lane];      \
    else _Pragma("GCC unroll 4") TS_UPTO(lane, TS_SORTED_TOGETHER)                                \
        *(key *)(to + lane * (intptr_t)to_step) = *(key *)(from + lane * (intptr_t)from_step);

/* Batcher's merge exchange on `n` rows of `keys`: algorithm 5.2.2 M of Knuth's. */
#define TS_MERGE_EXCHANGE(key, keys, n)                                                           \
    for (int top = 1 << (31 - __builtin_clz(n - 1)), p = top; p; p /= 2)                          \
        for (int q = top, r = 0, d = p; d; r = p, d = q - p, q /= 2)                              \
            for (int i = 0; i + d < n; i++) if ((i & p) == r) TS_EACH_KEY(lane) {                 \
                key a = keys[i][lane], b = keys[i + d][lane];                                     \
                keys[i][lane] = a < b ? a : b, keys[i + d][lane] = a < b ? b : a;                 \
            }

/* Floats are compared as integers: a negative one has its other bits flipped, and every NaN becomes
   `nan`, which is 0 for integers. Only NumPy knows its order of 0.0 and -0.0, so it takes a group
   of rows with the latter. The last group overlaps the one before it. */
#define TS_SORT_SHORT(key, most, infinity, nan)                                                   \
    const intptr_t rows = lengths[0], n = lengths[1];                                             \
    if (n < 2 || n > TS_SHORT_ROW || rows < TS_SORTED_TOGETHER) return ts_sort(data, lengths, strides, routine); \
    _Alignas(64) key keys[TS_SHORT_ROW][TS_SORTED_TOGETHER];                                      \
    for (intptr_t next = 0; next < rows; next += TS_SORTED_TOGETHER) {                            \
        const intptr_t first = ts_min(next, rows - TS_SORTED_TOGETHER), in = strides[0], out = strides[1]; \
        char *at[] = {data[0] + first * in, data[1] + first * out};                               \
        key has_negative_zero = 0;                                                                \
        TS_UPTO(j, n) TS_COPY_KEYS(key, (char *)keys[j], sizeof(key), at[0] + j * strides[2], in) \
        TS_UPTO(j, n) TS_EACH_KEY(lane) {                                                         \
            key bits = keys[j][lane];                                                             \
            keys[j][lane] = !nan ? bits : (bits & most) > infinity ? nan : bits < 0 ? bits ^ most : bits; \
        }                                                                                         \
        _Pragma("omp simd reduction(|:has_negative_zero)")                                        \
        TS_UPTO(k, nan ? n * TS_SORTED_TOGETHER : 0) has_negative_zero |= ((key *)keys)[k] == -1; \
        if (has_negative_zero) {                                                                  \
            ts_sort(at, (intptr_t[]){TS_SORTED_TOGETHER, n, sizeof(key)}, strides, routine);      \
            continue;                                                                             \
        }                                                                                         \
        TS_MERGE_EXCHANGE(key, keys, n)                                                           \
        TS_UPTO(j, n) TS_EACH_KEY(lane) keys[j][lane] ^= nan && keys[j][lane] < 0 ? most : 0;     \
        TS_UPTO(j, n) TS_COPY_KEYS(key, at[1] + j * strides[3], out, (char *)keys[j], sizeof(key)) \
    }

#define TS_SORT_PARAMETERS char **data, const intptr_t *lengths, const intptr_t *strides, void *routine

static __attribute__((unused)) void ts_sort_float64(TS_SORT_PARAMETERS) {
    TS_SORT_SHORT(int64_t, INT64_MAX, INT64_C(0x7ff) << 52, (INT64_C(0x7ff8) << 48))
}

static __attribute__((unused)) void ts_sort_float32(TS_SORT_PARAMETERS) {
    TS_SORT_SHORT(int32_t, INT32_MAX, 0x7f800000, 0x7fc00000)
}

static __attribute__((unused)) void ts_sort_int64(TS_SORT_PARAMETERS) {
    TS_SORT_SHORT(int64_t, INT64_MAX, 0, 0)
}

static __attribute__((unused)) void ts_sort_int32(TS_SORT_PARAMETERS) {
    TS_SORT_SHORT(int32_t, INT32_MAX, 0, 0)
}

#endif
