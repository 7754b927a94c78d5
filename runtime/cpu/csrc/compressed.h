/* Products with a sparse matrix in compressed lines. emit/sparse_plans.py prints their calls.
   They signal an invalid operation for whatever they leave to Python, such as an index out of range. */
#ifndef TS_COMPRESSED_H
#define TS_COMPRESSED_H

#include "routines.h"

typedef struct {
    int64_t item_size, index_size; /* Items are doubles or complex ones. */
    bool by_rows, is_derivative;
} ts_compressed;

typedef struct {
    char *data;
    intptr_t rows, row_step, column_step;
} ts_dense_operand;

typedef enum { TS_GATHER, TS_SCATTER, TS_SAMPLE } ts_line_work;

#define TS_INDEX(array, k) (is_wide ? ((const int64_t *)(array))[k] : ((const int32_t *)(array))[k])

/* to += a * b, or to = a * b. */
#define TS_MULTIPLY(to, assigns, a, b)                                                   \
    do {                                                                                 \
        const double *a_ = (a), *b_ = (b);                                               \
        double re_ = is_complex ? a_[0] * b_[0] - a_[1] * b_[1] : a_[0] * b_[0];         \
        if (is_complex) (to)[1] = ((assigns) ? 0 : (to)[1]) + (a_[0] * b_[1] + a_[1] * b_[0]); \
        (to)[0] = (assigns) ? re_ : (to)[0] + re_;                                       \
    } while (0)

/* One pass over the entries. `major` has a row for each line, and `minor` one for each index. */
static inline __attribute__((always_inline)) bool
ts_walk_lines(ts_line_work work, bool is_complex, bool is_wide, double *restrict values, intptr_t count,
              const char *indices, const char *starts, ts_dense_operand major, ts_dense_operand minor,
              intptr_t columns) {
    const int width = 1 + is_complex;
    for (intptr_t line = 0; line < major.rows; line++) {
        int64_t start = TS_INDEX(starts, line), stop = TS_INDEX(starts, line + 1);
        if (start < 0 || stop > count) return false;
        for (intptr_t column = 0; column < columns; column++) {
            double *own = (double *)(major.data + line * major.row_step + column * major.column_step);
            double held[2] = {work == TS_GATHER ? 0 : own[0], work == TS_GATHER || !is_complex ? 0 : own[1]};
            char *others = minor.data + column * minor.column_step;
            for (int64_t k = start; k < stop; k++) {
                uint64_t index = TS_INDEX(indices, k);
                if (index >= (uint64_t)minor.rows) return false;
                double *other = (double *)(others + index * minor.row_step);
                if (work == TS_GATHER) TS_MULTIPLY(held, false, values + k * width, other);
                else if (work == TS_SCATTER) TS_MULTIPLY(other, false, values + k * width, held);
                else TS_MULTIPLY(values + k * width, !column, held, other);
            }
            if (work == TS_GATHER) memcpy(own, held, width * sizeof(double));
        }
    }
    return true;
}

/* Each combination of flags gets a loop of its own, and so does a single real column. */
#define TS_WALK_LINES(work, how, columns, ...)                                                       \
    ((how)->item_size > 8   ? ts_walk_lines(work, true, (how)->index_size > 4, __VA_ARGS__, columns) \
     : columns > 1          ? ts_walk_lines(work, false, (how)->index_size > 4, __VA_ARGS__, columns) \
     : (how)->index_size > 4 ? ts_walk_lines(work, false, true, __VA_ARGS__, 1)                      \
                             : ts_walk_lines(work, false, false, __VA_ARGS__, 1))

static inline bool ts_has_nan(const double *values, intptr_t count) {
    int64_t found = 0;
    for (intptr_t k = 0; k < count; k++) found |= values[k] != values[k];
    return found;
}

/* "(k),(n,c),(k),(p)->(m,c)": values, a dense operand, indices and the starts of the lines. */
static __attribute__((unused)) void ts_compressed_product(char **data, const intptr_t *lengths,
                                                          const intptr_t *strides, void *context) {
    const ts_compressed *how = context;
    const intptr_t count = lengths[1], columns = lengths[3], *core = strides + 5;
    const intptr_t bytes = lengths[5] * columns * how->item_size;
    ts_dense_operand x = {data[1], lengths[2], core[1], core[2]}, y = {data[4], lengths[5], core[5], core[6]};
    bool is_done = (count == 1 || (core[0] == how->item_size && core[3] == how->index_size)) &&
                   core[4] == how->index_size && lengths[4] - 1 == (how->by_rows ? y.rows : x.rows);
    if (is_done && how->by_rows)
        is_done = TS_WALK_LINES(TS_GATHER, how, columns, (double *)data[0], count, data[2], data[3], y, x);
    else if (is_done) {
        memset(y.data, 0, bytes);
        is_done = TS_WALK_LINES(TS_SCATTER, how, columns, (double *)data[0], count, data[2], data[3], x, y);
    }
    if (!is_done || (how->is_derivative && ts_has_nan((double *)y.data, bytes / 8))) feraiseexcept(FE_INVALID);
}

/* "(m,c),(n,c),(k),(p)->(k)": for each entry, the product of the rows of its line and of its index. */
static __attribute__((unused)) void ts_compressed_sample(char **data, const intptr_t *lengths,
                                                         const intptr_t *strides, void *context) {
    const ts_compressed *how = context;
    const intptr_t columns = lengths[2], count = lengths[4], *core = strides + 5;
    const bool is_wide = how->index_size > 4;
    ts_dense_operand major = {data[0], lengths[1], core[0], core[1]}, minor = {data[1], lengths[3], core[2], core[3]};
    bool is_done = (count == 1 || core[4] == how->index_size) && core[5] == how->index_size &&
                   lengths[5] - 1 == major.rows && !TS_INDEX(data[3], 0) && TS_INDEX(data[3], major.rows) == count &&
                   TS_WALK_LINES(TS_SAMPLE, how, columns, (double *)data[4], count, data[2], data[3], major, minor);
    if (!is_done || ts_has_nan((double *)data[4], count * how->item_size / 8)) feraiseexcept(FE_INVALID);
}

#endif
