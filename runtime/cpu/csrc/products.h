/* Real matrix products that fit in the cache, on which BLAS spends much of its time packing.

   Each element is one chain of multiply-adds over the inner axis, wherever its block lies. */
#ifndef TS_PRODUCTS_H
#define TS_PRODUCTS_H

#include "small_matrices.h"

/* The bytes in a vector, and how many vectors make a row of a block that stays in registers. */
#if defined __AVX512F__
enum { TS_WIDE = 64, TS_BLOCK_VECTORS = 4 };
#else
enum { TS_WIDE = 32, TS_BLOCK_VECTORS = 3 };
#endif
enum { TS_DEEPEST_PACKED = 128 };

/* Without fused multiply-adds, BLAS is ahead sooner. It also has threads for the larger products. */
#if defined __FMA__
#define TS_MOST_MULTIPLIES 0x1p20
#define TS_IN_REGISTER(x) __asm__("" : "+v"(x)) /* Or gcc loads it again for each row. */
#else
#define TS_MOST_MULTIPLIES 1728
#define TS_IN_REGISTER(x)
#endif
/* A longer chain of additions would lose more digits than BLAS, which sums in blocks. */
#define TS_IS_OURS(n, k, m) (n >= 4 && m >= 4 && k <= 1024 && 1. * n * k * m <= TS_MOST_MULTIPLIES)

#ifdef __clang__
#define TS_CONTRACTING
#define TS_CONTRACT _Pragma("clang fp contract(fast)")
#else
#define TS_CONTRACTING __attribute__((optimize("fp-contract=fast", "expensive-optimizations")))
#define TS_CONTRACT
#endif

#define TS_PLACE(matrix, i, j) ((matrix).data + (i) * (matrix).row_step + (j) * (matrix).column_step)
#define TS_EACH_ROW(step, v) step(0, v) step(1, v) step(2, v) step(3, v)
#define TS_EACH_VECTOR(step, count) \
    { step(0) } if (count > 1) { step(1) } if (count > 2) { step(2) } if (count > 3) { step(3) }
#define TS_OFFSET(v) (v + 1 == count ? last : v * (intptr_t)sizeof(vector))
#define TS_DECLARE(r, v) vector sum##r##v = {0};
#define TS_ADD(r, v) sum##r##v += *(item *)(column + r * a.row_step) * loaded;
#define TS_STORE(r, v) *(vector *)(TS_PLACE(c, i + r, 0) + TS_OFFSET(v)) = sum##r##v;
#define TS_ADD_VECTOR(v) vector loaded = *(vector *)(row + TS_OFFSET(v)); TS_IN_REGISTER(loaded); TS_EACH_ROW(TS_ADD, v)
#define TS_STORE_VECTOR(v) TS_EACH_ROW(TS_STORE, v)

/* A panel of `vectors` vectors, four rows at a time. The last vector begins at the byte `last`. It
   may overlap the one before, as the last block of rows may, and gives the same numbers there. */
#define TS_PANEL(vectors)                                                                         \
    case vectors:                                                                                 \
        for (intptr_t down = 0; down < n && vectors <= widest; down += 4) {                       \
            const intptr_t count = vectors, i = down + 4 > n ? n - 4 : down;                      \
            TS_EACH_ROW(TS_DECLARE, 0) TS_EACH_ROW(TS_DECLARE, 1)                                 \
            TS_EACH_ROW(TS_DECLARE, 2) TS_EACH_ROW(TS_DECLARE, 3)                                 \
            const char *column = TS_PLACE(a, i, 0), *row = panel.data;                            \
            for (intptr_t p = 0; p < k; p++, column += a.column_step, row += panel.row_step) {    \
                TS_EACH_VECTOR(TS_ADD_VECTOR, count)                                              \
            }                                                                                     \
            TS_EACH_VECTOR(TS_STORE_VECTOR, count)                                                \
        }                                                                                         \
        break;

/* Defines `c = a @ b`, where the rows of `c` are contiguous and at least one vector long. A panel of
   `b` whose rows are not contiguous is copied first. */
#define TS_PRODUCT(name, type, bytes, most_vectors)                                               \
    static TS_CONTRACTING __attribute__((unused)) void name(                                      \
        ts_matrix a, ts_matrix b, ts_matrix whole, intptr_t n, intptr_t k, intptr_t m) {          \
        TS_CONTRACT                                                                               \
        typedef type item;                                                                        \
        typedef type vector __attribute__((vector_size(bytes), aligned(sizeof(type)), may_alias)); \
        enum { lanes = bytes / sizeof(type), widest = most_vectors, full = widest * lanes };      \
        _Alignas(bytes) type packed[TS_DEEPEST_PACKED][full];                                     \
        for (intptr_t across = 0; across < m; across += full) {                                   \
            intptr_t j = across + lanes > m ? m - lanes : across, width = j + full > m ? m - j : full; \
            ts_matrix panel = {TS_PLACE(b, 0, j), b.row_step}, c = {TS_PLACE(whole, 0, j), whole.row_step}; \
            if (b.column_step != sizeof(type)) {                                                  \
                TS_UPTO(q, width) {                                                               \
                    const char *from = TS_PLACE(b, 0, j + q);                                     \
                    _Pragma("GCC unroll 4") TS_UPTO(p, k) packed[p][q] = *(type *)(from + p * b.row_step); \
                }                                                                                 \
                panel = (ts_matrix){(char *)packed, sizeof *packed};                              \
            }                                                                                     \
            const intptr_t last = (width - lanes) * sizeof(type);                                 \
            switch ((width + lanes - 1) / lanes) { TS_PANEL(1) TS_PANEL(2) TS_PANEL(3) TS_PANEL(4) } \
        }                                                                                         \
    }

TS_PRODUCT(ts_wide_doubles, double, TS_WIDE, TS_BLOCK_VECTORS)
TS_PRODUCT(ts_four_doubles, double, 32, 2)
TS_PRODUCT(ts_wide_floats, float, TS_WIDE, TS_BLOCK_VECTORS)

typedef void ts_product(ts_matrix a, ts_matrix b, ts_matrix c, intptr_t n, intptr_t k, intptr_t m);

/* An inner loop for `matmul`. It leaves to `blas` what `product`, which may be null, cannot take. */
static inline void ts_multiply_by(ts_product *product, intptr_t item_size, char **data, const intptr_t *lengths,
                                  const intptr_t *strides, const ts_routine *blas) {
    const intptr_t n = lengths[1], k = lengths[2], m = lengths[3], *s = strides + 3;
    bool is_packed = s[3] != item_size, can_pack = k <= TS_DEEPEST_PACKED;
    if (!product || !TS_IS_OURS(n, k, m) || s[5] != item_size || (is_packed && !can_pack))
        return blas->function(data, lengths, strides, blas->context);
    TS_UPTO(problem, lengths[0]) {
        char *at[3];
        TS_UPTO(j, 3) at[j] = data[j] + problem * strides[j];
        product(TS_MATRIX(0, 0), TS_MATRIX(1, 2), TS_MATRIX(2, 4), n, k, m);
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
    ts_multiply_by(is_wide ? ts_wide_floats : 0, sizeof(float), data, lengths, strides, context);
}

#endif
