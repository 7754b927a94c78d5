/* `argmin` and `argmax` in one pass. No compiler vectorises them, so this is written in vectors.
   It is included by vectors.h. */
#ifndef TS_ARG_EXTREMES_H
#define TS_ARG_EXTREMES_H

typedef char ts_bytes __attribute__((vector_size(TS_WIDTH)));

/* One bit for each byte of a comparison's result. */
TS_INLINE uint64_t ts_mask_bits(ts_bytes mask) {
#if defined(__AVX512BW__)
    return __builtin_ia32_cvtb2mask512(mask);
#elif defined(__AVX2__) && TS_WIDTH == 32
    return (uint32_t)__builtin_ia32_pmovmskb256(mask);
#else
    union { ts_bytes mask; uint8_t flags[64]; } all = {mask};
    return ts_bits(all.flags, TS_WIDTH);
#endif
}

/* These five are parts of `TS_ARG_EXTREME`, and use its types. `beats` is `<` or `>`. */
#define TS_MASK_BITS(mask) ts_mask_bits((ts_bytes)(mask))
#define TS_SELECT(mask, a, b) ((integers)(a) & (mask) | (integers)(b) & ~(mask))
#define TS_BETTER(beats, a, b) (vector)TS_SELECT((a) beats (b), a, b)
#define TS_UNROLLED _Pragma("GCC unroll 16")
#define TS_BEST_LANE(beats, lanes) ({                                                            \
    __typeof__((lanes)[0]) all[LANES];                                                           \
    __builtin_memcpy(all, &(lanes), sizeof all);                                                 \
    TS_UNROLLED for (int half = LANES / 2; half; half /= 2)                                      \
        for (int k = 0; k < half; k++)                                                           \
            all[k] = all[k] beats all[k + half] ? all[k] : all[k + half];                        \
    all[0];                                                                                      \
})

/* Goes on with a search through `length` values in memory, the first of which has position `first`.
   The variables `best` and `position` are its state. The first NaN wins.

   A block is four vectors, which overlap where the values end. Each lane keeps its best value and
   the number of the block that had it, so a chunk has no more blocks than a byte can count. A sum
   shows whether a chunk may hold a NaN; if so, it is searched again value by value. */
#define TS_ARG_EXTREME(beats, type, pointer, length, first, best, position) do {                 \
    typedef type vector __attribute__((vector_size(TS_WIDTH), aligned(1)));                      \
    typedef __typeof__(((vector){0} < (vector){0})[0]) integer;                                  \
    typedef integer integers __attribute__((vector_size(TS_WIDTH)));                             \
    enum { LANES = TS_WIDTH / sizeof(type), BLOCK = 4 * LANES, CHUNK = 127 * BLOCK };            \
    const int64_t count = (length);                                                              \
    for (int64_t done = 0; done < count && best == best; done += CHUNK) {                        \
        const type *values = (pointer) + done;                                                   \
        int64_t size = ts_min(count - done, CHUNK), last = ts_max(size - BLOCK, 0), at = -1;     \
        int64_t offsets[4] = {0, 0, 0, 0};                                                       \
        vector tops = best - (vector){0}, sum = {0}, block[4];                                   \
        integers number = {0}, numbers = {0};                                                    \
        TS_UNROLLED for (int k = 1; k < 4; k++) offsets[k] = ts_min(k * LANES, size - LANES);    \
        for (int64_t i = 0; size >= LANES && i < size; i += BLOCK, number += 1) {                \
            TS_UNROLLED for (int k = 0; k < 4; k++)                                              \
                block[k] = *(const vector *)(values + ts_min(i, last) + offsets[k]);             \
            vector left = TS_BETTER(beats, block[0], block[1]);                                  \
            vector right = TS_BETTER(beats, block[2], block[3]);                                 \
            vector top = TS_BETTER(beats, left, right);                                          \
            numbers = TS_SELECT(top beats tops, number, numbers);                                \
            tops = TS_BETTER(beats, top, tops);                                                  \
            sum += (block[0] + block[1]) + (block[2] + block[3]);                                \
        }                                                                                        \
        if (size < LANES || TS_MASK_BITS(sum != sum)) {                                          \
            for (int64_t i = 0; i < size && best == best; i++)                                   \
                if (!(best beats##= values[i])) best = values[i], at = i;                        \
        } else if (TS_MASK_BITS(tops beats best)) {                                              \
            best = TS_BEST_LANE(beats, tops);                                                    \
            numbers = TS_SELECT(tops == best, numbers, number);                                  \
            int64_t winner = ts_min(BLOCK * TS_BEST_LANE(<, numbers), last);                     \
            TS_UNROLLED for (int k = 3; k >= 0; k--) { /* With no branch, as each could miss. */ \
                int64_t from = winner + offsets[k];                                              \
                uint64_t hits = TS_MASK_BITS(*(const vector *)(values + from) == best);          \
                from += __builtin_ctzll(hits | UINT64_C(1) << 63) / sizeof(type);                \
                at ^= (at ^ from) & -(int64_t)(hits != 0);                                       \
            }                                                                                    \
        }                                                                                        \
        if (at >= 0) position = (first) + done + at;                                             \
    }                                                                                            \
} while (0)

#endif
