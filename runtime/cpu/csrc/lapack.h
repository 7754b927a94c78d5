/* The solvers of scipy.linalg that time loops use. emit/scipy_plans.py prints their calls. */
#ifndef TS_LAPACK_H
#define TS_LAPACK_H

#include <limits.h>

#include "routines.h"

typedef struct ts_system {
    int (*solve)(struct ts_system *); /* Gives LAPACK's `info`, or -1 to leave the call to SciPy. */
    ts_routine lapack;
    intptr_t size; /* Of an item: a double, or a complex one. */
    bool check_finite, lower, trans, unit_diagonal, has_pivots;
    int64_t below, above; /* The diagonals of a band, beside the main one. */

    ts_matrix matrix, pivots; /* These are set by `ts_solve_system`. */
    int rows, n, sides;
    char *solution; /* In Fortran order. It holds the right-hand sides until LAPACK has run. */
} ts_system;

#define TS_INFO_OF(routine, ...) ({ int info; ((void (*)())(routine).function)(__VA_ARGS__, &info); info; })
#define TS_LAPACK(s, ...) TS_INFO_OF((s)->lapack, __VA_ARGS__)

static bool ts_all_finite(ts_matrix a, intptr_t rows, intptr_t columns, intptr_t size) {
    if (a.row_step == size && a.column_step != size)
        return ts_all_finite((ts_matrix){a.data, a.column_step, size}, columns, rows, size);
    intptr_t run = a.column_step == size ? columns : 1, doubles = run * size / sizeof(double);
    uint64_t sum = 0; /* One more than the exponent of infinity and NaN overflows into the sign. */
    TS_UPTO(i, rows) TS_UPTO(j, columns / run) {
        const uint64_t *bits = (uint64_t *)&TS_AT(a, i, j);
        TS_UPTO(k, doubles) sum |= (bits[k] & INT64_MAX) + (INT64_C(1) << 52);
    }
    return !(sum >> 63);
}

/* An inner loop "(k,m),(m,n)->(m,n)" for one problem, or "(k,m),(m,n),(m)->(m,n)" with pivots. Its
   context is a `ts_system`. It reports a failure as NumPy's loops do. */
static __attribute__((unused)) void ts_solve_system(char **data, const intptr_t *lengths,
                                                    const intptr_t *strides, void *context) {
    ts_system *s = context;
    const intptr_t rows = lengths[1], n = lengths[2], sides = lengths[3], size = s->size;
    const intptr_t *core = strides + 3 + s->has_pivots, *of_solution = core + 4 + s->has_pivots;
    s->matrix = (ts_matrix){data[0], core[0], core[1]}, s->pivots = (ts_matrix){data[2], core[4]};
    s->rows = rows, s->n = n, s->sides = sides, s->solution = data[2 + s->has_pivots];
    bool fits = ts_times(n, 2 * rows + sides) < INT_MAX && of_solution[0] == size;
    for (intptr_t j = 0; fits && j < sides; j++)
        ts_copy_row(s->solution + j * n * size, size, data[1] + j * core[3], core[2], n, size);
    if (fits && s->check_finite)
        fits = ts_all_finite((ts_matrix){s->solution, 0, size}, 1, n * sides, size) &&
               (s->has_pivots || ts_all_finite(s->matrix, rows, n, size));
    if (!fits || s->solve(s)) feraiseexcept(FE_INVALID);
}

/* LAPACK can read a square matrix where it lies if one of these holds. */
static inline bool ts_is_fortran(const ts_system *s) {
    return s->matrix.row_step == s->size && s->matrix.column_step == s->size * s->n;
}

static inline bool ts_is_transposed(const ts_system *s) {
    return s->matrix.column_step == s->size && s->matrix.row_step == s->size * s->n;
}

static inline int ts_trtrs(ts_system *s) {
    bool flips = ts_is_transposed(s);
    if (!flips && !ts_is_fortran(s)) return -1;
    return TS_LAPACK(s, s->lower != flips ? "L" : "U", s->trans != flips ? "T" : "N", s->unit_diagonal ? "U" : "N",
                     &s->n, &s->sides, s->matrix.data, &s->n, s->solution, &s->n);
}

/* The transpose of a real factor is the factor of the other kind. */
static inline int ts_potrs(ts_system *s) {
    bool flips = ts_is_transposed(s) && s->size == sizeof(double);
    if (!flips && !ts_is_fortran(s)) return -1;
    return TS_LAPACK(s, s->lower != flips ? "L" : "U", &s->n, &s->sides, s->matrix.data, &s->n, s->solution, &s->n);
}

/* SciPy counts the pivots from 0, and LAPACK from 1. */
static inline int ts_getrs(ts_system *s) {
    int *pivots = ts_is_fortran(s) ? malloc(s->n * sizeof(int)) : NULL, status = pivots ? 0 : -1;
    for (intptr_t k = 0; !status && k < s->n; k++) {
        pivots[k] = *(int *)(s->pivots.data + k * s->pivots.row_step) + 1;
        status = -(pivots[k] < 1 || pivots[k] > s->n);
    }
    if (!status)
        status = TS_LAPACK(s, s->trans ? "T" : "N", &s->n, &s->sides, s->matrix.data, &s->n, pivots, s->solution, &s->n);
    free(pivots);
    return status;
}

/* Copies the diagonals of a band, as LAPACK overwrites them. */
static inline void ts_copy_band(const ts_system *s, char *to, intptr_t row_step, intptr_t column_step) {
    const ts_matrix band = s->matrix;
    TS_UPTO(i, s->rows)
        ts_copy_row(to + i * row_step, column_step, band.data + i * band.row_step, band.column_step, s->n, s->size);
}

static inline int ts_gtsv(ts_system *s) {
    intptr_t row = s->n * s->size;
    char *copy = malloc(3 * row);
    if (!copy) return -1;
    ts_copy_band(s, copy, row, s->size);
    int status = TS_LAPACK(s, &s->n, &s->sides, copy + 2 * row, copy + row, copy + s->size, s->solution, &s->n);
    free(copy);
    return status;
}

/* The factors need `below` more rows above the band, and then come the pivots. */
static inline int ts_gbsv(ts_system *s) {
    int below = s->below, above = s->above, rows = s->rows + below;
    intptr_t column = rows * s->size;
    char *copy = calloc(s->n, column + sizeof(int));
    if (!copy) return -1;
    ts_copy_band(s, copy + below * s->size, s->size, column);
    int status = TS_LAPACK(s, &s->n, &below, &above, &s->sides, copy, &rows, copy + s->n * column, s->solution, &s->n);
    free(copy);
    return status;
}

/* Copies the half of a Hermitian band in LAPACK's order, and solves by `pbsv`, or by `pbtrs` if the
   band is a factor. The two take the same arguments. */
static inline int ts_pbsv(ts_system *s) {
    int width = s->rows - 1;
    char *copy = malloc(s->n * s->size * s->rows);
    if (!copy) return -1;
    ts_copy_band(s, copy, s->size, s->rows * s->size);
    int status = TS_LAPACK(s, s->lower ? "L" : "U", &s->n, &width, &s->sides, copy, &s->rows, s->solution, &s->n);
    free(copy);
    return status;
}
#define ts_pbtrs ts_pbsv

/* For a real band of two rows. */
static inline int ts_ptsv(ts_system *s) {
    double *copy = malloc(2 * s->n * s->size);
    if (!copy) return -1;
    ts_copy_band(s, (char *)copy, s->n * s->size, s->size);
    double *diagonal = s->lower ? copy : copy + s->n, *beside = s->lower ? copy + s->n : copy + 1;
    int status = TS_LAPACK(s, &s->n, &s->sides, diagonal, beside, s->solution, &s->n);
    free(copy);
    return status;
}

#endif
