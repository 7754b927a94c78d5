/* Real matrix products, in blocks that stay in registers. On small ones BLAS spends much of its time
   packing, and for larger ones it wakes threads of its own, which then spin on the cores of ours.

   Each element is summed in runs of `TS_DEPTH` multiply-adds, wherever its block lies. */
#ifndef TS_PRODUCTS_H
#define TS_PRODUCTS_H

#include "small_matrices.h"

/* The bytes in a vector, and how many vectors make a row of a block that stays in registers. */
#if defined __AVX512F__
enum { TS_WIDE = 64, TS_BLOCK_VECTORS = 4 };
#else
enum { TS_WIDE = 32, TS_BLOCK_VECTORS = 3 };
#endif
enum {
    TS_DEPTH = 256,       /* The most rows of a panel, which stays in the cache. */
    TS_WORTH_PACKING = 48 /* A panel that so many rows use is copied to aligned, neighbouring lines. */
};

/* Which products are ours. With AVX-512, BLAS is ahead only if all sides are long, and not if it
   `is_narrow`: it has not recognised the processor, and runs code for shorter vectors. */
#if defined __FMA__
#define TS_MOST_MULTIPLIES (TS_WIDE == 64 ? 0x1p26 : 0x1p24)
#define TS_IN_REGISTER(x) __asm__("" : "+v"(x)) /* Or gcc loads it again for each row. */
#else
#define TS_MOST_MULTIPLIES 1728
#define TS_IN_REGISTER(x)
#endif
#define TS_IS_THIN(n, k, m) (n <= 128 || k <= 128 || m <= 128)
#define TS_IS_OURS(n, k, m, is_narrow) \
    (n >= 4 && m >= 4 && (1. * n * k * m <= TS_MOST_MULTIPLIES || (TS_WIDE == 64 && (TS_IS_THIN(n, k, m) || is_narrow))))

#ifdef __clang__
#define TS_CONTRACTING
#define TS_CONTRACT _Pragma("clang fp contract(fast)")
#else
#define TS_CONTRACTING __attribute__((optimize("fp-contract=fast", "expensive-optimizations")))
#define TS_CONTRACT
#endif

/* The sums are variables of their own, as an array stays in memory when gcc optimises lightly. */
#define TS_EACH_ROW(step, v) step(0, v) step(1, v) step(2, v) step(3, v)
#define TS_EACH_VECTOR(step, count) \
    { step(0) } if (count > 1) { step(1) } if (count > 2) { step(2) } if (count > 3) { step(3) }
#define TS_OFFSET(v) (v + 1 == count ? last : v * (intptr_t)sizeof(vector))
#define TS_RESULT(r, v) *(vector *)(TS_PLACE(c, i + down##r, j) + TS_OFFSET(v))
#define TS_FIND_ROW(r, _) const intptr_t down##r = i + r < n ? r : 0;
#define TS_DECLARE(r, v) vector sum##r##v = {0};
#define TS_LOAD(v) loaded##v = *(vector *)(row + TS_OFFSET(v)); TS_IN_REGISTER(loaded##v);
#define TS_ADD(r, v) if (v < count) sum##r##v += *(item *)(column + down##r * a.row_step) * loaded##v;
#define TS_ADD_ROW(r, _) TS_ADD(r, 0) TS_ADD(r, 1) TS_ADD(r, 2) TS_ADD(r, 3)
#define TS_RESUME(r, v) sum##r##v += TS_RESULT(r, v);
#define TS_STORE(r, v) TS_RESULT(r, v) = sum##r##v;
#define TS_RESUME_VECTOR(v) TS_EACH_ROW(TS_RESUME, v)
#define TS_STORE_VECTOR(v) TS_EACH_ROW(TS_STORE, v)

/* A panel of `vectors` vectors, four rows at a time. The last vector begins at the byte `last`, and may
   overlap the one before. Rows past the end repeat the block's first. Both give the same numbers twice. */
#define TS_PANEL(vectors)                                                                         \
    case vectors:                                                                                 \
        for (intptr_t i = 0; i < n && vectors <= widest; i += 4) {                                \
            const intptr_t count = vectors;                                                       \
            TS_EACH_ROW(TS_FIND_ROW, )                                                            \
            TS_EACH_ROW(TS_DECLARE, 0) TS_EACH_ROW(TS_DECLARE, 1)                                 \
            TS_EACH_ROW(TS_DECLARE, 2) TS_EACH_ROW(TS_DECLARE, 3)                                 \
            const char *column = TS_PLACE(a, i, first), *row = panel.data;                        \
            for (intptr_t p = 0; p < depth; p++, column += a.column_step, row += panel.row_step) { \
                vector loaded0, loaded1, loaded2, loaded3;                                        \
                TS_EACH_VECTOR(TS_LOAD, count)                                                    \
                TS_EACH_ROW(TS_ADD_ROW, )                                                         \
            }                                                                                     \
            if (first) { TS_EACH_VECTOR(TS_RESUME_VECTOR, count) }                                \
            TS_EACH_VECTOR(TS_STORE_VECTOR, count)                                                \
        }                                                                                         \
        break;

/* Defines `c = a @ b`, where the rows of `c` are contiguous and at least one vector long. */
#define TS_PRODUCT(name, type, bytes, most_vectors)                                               \
    static TS_CONTRACTING __attribute__((unused)) void name(                                      \
        const ts_matrix *abc, intptr_t n, intptr_t k, intptr_t m) {                               \
        TS_CONTRACT                                                                               \
        const ts_matrix a = abc[0], b = abc[1], c = abc[2];                                       \
        typedef type item;                                                                        \
        typedef type vector __attribute__((vector_size(bytes), aligned(sizeof(type)), may_alias)); \
        enum { lanes = bytes / sizeof(type), widest = most_vectors, full = widest * lanes };      \
        _Alignas(bytes) type packed[TS_DEPTH][full];                                              \
        for (intptr_t first = 0; first < k; first += TS_DEPTH)                                    \
            for (intptr_t j = 0, width; j < m; j += width) {                                      \
                width = m - j <= full ? m - j : m - j < full + lanes ? full - lanes : full;       \
                const intptr_t depth = k - first < TS_DEPTH ? k - first : TS_DEPTH;               \
                const intptr_t last = (width - lanes) * sizeof(type);                             \
                ts_matrix panel = {TS_PLACE(b, first, j), b.row_step, b.column_step};             \
                if (b.column_step != sizeof(type) || n >= TS_WORTH_PACKING) {                     \
                    TS_PACK(packed, panel)                                                        \
                    panel = (ts_matrix){(char *)packed, sizeof *packed};                          \
                }                                                                                 \
                switch ((width + lanes - 1) / lanes) { TS_PANEL(1) TS_PANEL(2) TS_PANEL(3) TS_PANEL(4) } \
            }                                                                                     \
    }

#define TS_PACK(to, from)                                                                         \
    if (from.column_step == sizeof(item))                                                         \
        TS_UPTO(p, depth) for (intptr_t q = 0; q < width; q += lanes) {                           \
            const intptr_t at = q + lanes < width ? q : width - lanes;                            \
            *(vector *)&to[p][at] = *(vector *)TS_PLACE(from, p, at);                             \
        }                                                                                         \
    else                                                                                          \
        TS_UPTO(q, width) _Pragma("GCC unroll 4") TS_UPTO(p, depth) to[p][q] = *(item *)TS_PLACE(from, p, q);

TS_PRODUCT(ts_wide_doubles, double, TS_WIDE, TS_BLOCK_VECTORS)
TS_PRODUCT(ts_four_doubles, double, 32, 2)
TS_PRODUCT(ts_wide_floats, float, TS_WIDE, TS_BLOCK_VECTORS)
TS_PRODUCT(ts_eight_floats, float, 32, 2)
TS_PRODUCT(ts_four_floats, float, 16, 2)

typedef void ts_product(const ts_matrix *abc, intptr_t n, intptr_t k, intptr_t m);

/* An inner loop for `matmul`. It leaves to `blas` a result whose rows are not contiguous. */
static inline void ts_multiply_by(ts_product *product, intptr_t item_size, char **data, const intptr_t *lengths,
                                  const intptr_t *strides, const ts_routine *blas) {
    const intptr_t n = lengths[1], k = lengths[2], m = lengths[3], *s = strides + 3;
    if (s[5] != item_size) return blas->function(data, lengths, strides, blas->context);
    ts_matrix abc[] = {{data[0], s[0], s[1]}, {data[1], s[2], s[3]}, {data[2], s[4], s[5]}};
    TS_UPTO(problem, lengths[0]) {
        product(abc, n, k, m);
        abc[0].data += strides[0], abc[1].data += strides[1], abc[2].data += strides[2];
    }
}

static __attribute__((unused)) void ts_multiply(char **data, const intptr_t *lengths, const intptr_t *strides,
                                                void *context) {
    bool is_wide = lengths[3] * sizeof(double) >= TS_WIDE;
    ts_multiply_by(is_wide ? ts_wide_doubles : ts_four_doubles, sizeof(double), data, lengths, strides, context);
}

static __attribute__((unused)) void ts_multiply_floats(char **data, const intptr_t *lengths,
                                                       const intptr_t *strides, void *context) {
    bool is_wide = lengths[3] * sizeof(float) >= TS_WIDE;
    ts_product *narrow = lengths[3] >= 8 ? ts_eight_floats : ts_four_floats;
    ts_multiply_by(is_wide ? ts_wide_floats : narrow, sizeof(float), data, lengths, strides, context);
}

#endif
