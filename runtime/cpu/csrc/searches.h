/* What kernels need in order to skip work by looking at the data. */
#ifndef TS_SEARCHES_H
#define TS_SEARCHES_H

#include "runtime.h"

/* Runs the first points of a large kernel that may stop early, before any thread is woken for it.
   Gives what `run` does if they settle its results, and otherwise 0. */
static inline int64_t ts_try_first_points(ts_call *call, ts_kernel *kernel, const void *arguments,
                                          int64_t trip_count, uint64_t work, int64_t grain,
                                          const int64_t *settled_at) {
    if (work < 1 << 17 || trip_count < 32) return 0;
    int64_t first = trip_count / (work >> 12) + 1;
    int64_t blocks = call->run(call, kernel, arguments, first, work / trip_count * first, 0);
    return blocks < 0 || *settled_at == 0 ? blocks : 0;
}

/* Bit k is flags[k], which is 0 or 1, for k < count. There must be room for 64 flags. */
static inline uint64_t ts_bits(const uint8_t *flags, int64_t count) {
    uint64_t bits = 0;
#ifdef __SSE2__
    typedef uint64_t words __attribute__((vector_size(16), aligned(1)));
    typedef char bytes __attribute__((vector_size(16)));
#pragma GCC unroll 4
    for (int k = 0; k < 64; k += 16)
        bits |= (uint64_t)__builtin_ia32_pmovmskb128((bytes)(*(words *)(flags + k) << 7)) << k;
#else
    for (uint64_t k = 0, eight; k < count; k += 8) {
        __builtin_memcpy(&eight, flags + k, 8);
        bits |= (eight & UINT64_C(0x0101010101010101)) * UINT64_C(0x0102040810204080) >> 56 << k;
    }
#endif
    return count < 64 ? bits & ~(UINT64_MAX << count) : bits;
}

#define TS_PADDED(count) ((count) + 15 & -16) /* So that a loop over them has only whole vectors. */

/* Lists the positions of the flags that are set, padded with the last one, and gives their number.
   Gives -1 if there are more than `most`. */
static __attribute__((unused, noinline)) int64_t ts_positions(const uint8_t *flags, int64_t length,
                                                              int64_t most, int16_t *positions) {
    int64_t count = 0;
    for (int64_t start = 0; start < length; start += 64) {
        for (uint64_t bits = ts_bits(flags + start, length - start); bits; bits &= bits - 1)
            positions[count++] = start + __builtin_ctzll(bits);
        if (count > most) return -1;
    }
    int16_t last = count ? positions[count - 1] : 0;
    for (int k = 0; k < 16; k++) positions[count + k] = last;
    return count;
}

#endif
