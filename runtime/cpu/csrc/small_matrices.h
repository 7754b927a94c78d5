/* Inner loops for small real matrices, on which BLAS and LAPACK spend most of their time getting ready.

   Each has the signature of one of NumPy's, which is its context. That one takes the larger
   matrices, and any whose pivots are in doubt, so LAPACK alone decides what is singular. */
#ifndef TS_SMALL_MATRICES_H
#define TS_SMALL_MATRICES_H

#include <float.h>
#include <math.h>

#include "runtime.h"

enum { TS_SMALL = 16 };

/* A pivot this small beside its column may be an exact zero in LAPACK's order of operations. */
#define TS_CANCELLED 1e-10

typedef struct { char *data; intptr_t row_step, column_step; } ts_matrix;
typedef double ts_rows[TS_SMALL][2 * TS_SMALL]; /* A matrix, and then its right-hand sides. */

#define TS_PLACE(matrix, i, j) ((matrix).data + (i) * (matrix).row_step + (j) * (matrix).column_step)
#define TS_AT(matrix, i, j) (*(double *)TS_PLACE(matrix, i, j))
#define TS_UPTO(i, count) for (intptr_t i = 0; i < (count); i++)

/* Makes the rows upper triangular by partial pivoting. Gives 0 if a pivot is in doubt; else the
   determinant, or NaN if that has left the range of floats on the way. */
static __attribute__((noinline, unused)) double ts_eliminate(double **rows, intptr_t n, intptr_t width) {
    double product = 1;
    TS_UPTO(k, n) {
        intptr_t best = k;
        double above = 0;
        for (intptr_t i = k + 1; i < n; i++) best = fabs(rows[i][k]) > fabs(rows[best][k]) ? i : best;
        TS_UPTO(i, k) above += fabs(rows[i][k]);
        double *top = rows[best], pivot = top[k];
        rows[best] = rows[k], rows[k] = top;
        if (!(fabs(pivot) > DBL_MIN + TS_CANCELLED * above && fabs(pivot) < 1 / DBL_MIN)) return 0;
        product = isnormal(product) ? product * (best == k ? pivot : -pivot) : NAN;
        for (intptr_t i = k + 1; i < n; i++) {
            double *row = rows[i], factor = row[k] / pivot;
            for (intptr_t j = k + 1; j < width; j++) row[j] -= factor * top[j];
        }
    }
    return isnormal(product) ? product : NAN;
}

/* With no `b.data`, the right-hand sides are those of the identity. */
static inline double ts_triangulate(ts_rows space, double **rows, ts_matrix a, ts_matrix b, intptr_t n,
                                    intptr_t sides) {
    TS_UPTO(i, n) {
        rows[i] = space[i];
        TS_UPTO(j, n) space[i][j] = TS_AT(a, i, j);
        TS_UPTO(j, sides) space[i][n + j] = b.data ? TS_AT(b, i, j) : i == j;
    }
    return ts_eliminate(rows, n, n + sides);
}

static __attribute__((unused)) bool ts_solved(ts_matrix a, ts_matrix b, ts_matrix x, intptr_t n,
                                              intptr_t sides) {
    ts_rows space;
    double *rows[TS_SMALL];
    if (!ts_triangulate(space, rows, a, b, n, sides)) return false;
    for (intptr_t k = n - 1; k >= 0; k--) {
        double *solved = rows[k] + n;
        TS_UPTO(j, sides) TS_AT(x, k, j) = solved[j] /= rows[k][k];
        TS_UPTO(i, k) {
            double factor = rows[i][k];
            TS_UPTO(j, sides) rows[i][n + j] -= factor * solved[j];
        }
    }
    return true;
}

static __attribute__((unused)) bool ts_has_determinant(ts_matrix a, double *result, intptr_t n) {
    ts_rows space;
    double *rows[TS_SMALL];
    return isnormal(*result = ts_triangulate(space, rows, a, a, n, 0));
}

static __attribute__((unused)) bool ts_factored(ts_matrix a, ts_matrix factor, intptr_t n) {
    double lower[TS_SMALL][TS_SMALL];
    TS_UPTO(j, n) {
        for (intptr_t i = j; i < n; i++) {
            double rest = TS_AT(a, i, j);
            TS_UPTO(k, j) rest -= lower[i][k] * lower[j][k];
            if (i == j && !(rest > DBL_MIN + TS_CANCELLED * TS_AT(a, j, j))) return false;
            TS_AT(factor, j, i) = 0;
            TS_AT(factor, i, j) = lower[i][j] = i == j ? sqrt(rest) : rest / lower[j][j];
        }
    }
    return true;
}

/* Defines an inner loop of `count` arguments. `attempt` takes the problem whose data are `at`, with
   the core strides `s`. `sides` is the second core length, if there is one. */
#define TS_SMALL_LOOP(name, count, sides, attempt)                                               \
    static __attribute__((unused)) void name(char **data, const intptr_t *lengths,               \
                                             const intptr_t *strides, void *context) {           \
        const ts_routine *lapack = context;                                                      \
        const intptr_t n = lengths[1], *s = strides + count;                                     \
        if (n > TS_SMALL || sides > TS_SMALL)                                                    \
            return lapack->function(data, lengths, strides, lapack->context);                    \
        TS_UPTO(k, lengths[0]) {                                                                 \
            char *at[count];                                                                     \
            TS_UPTO(j, count) at[j] = data[j] + k * strides[j];                                  \
            if (!(attempt)) lapack->function(at, (intptr_t[]){1, n, sides}, strides, lapack->context); \
        }                                                                                        \
    }
#define TS_MATRIX(k, first) ((ts_matrix){at[k], s[first], s[first + 1]})
#define TS_VECTOR(k, first) ((ts_matrix){at[k], s[first]})

TS_SMALL_LOOP(ts_solve, 3, lengths[2], ts_solved(TS_MATRIX(0, 0), TS_MATRIX(1, 2), TS_MATRIX(2, 4), n, lengths[2]))
TS_SMALL_LOOP(ts_solve_vector, 3, 1, ts_solved(TS_MATRIX(0, 0), TS_VECTOR(1, 2), TS_VECTOR(2, 3), n, 1))
TS_SMALL_LOOP(ts_invert, 2, 1, ts_solved(TS_MATRIX(0, 0), (ts_matrix){0}, TS_MATRIX(1, 2), n, n))
TS_SMALL_LOOP(ts_determinant, 2, 1, ts_has_determinant(TS_MATRIX(0, 0), (double *)at[1], n))
TS_SMALL_LOOP(ts_cholesky, 2, 1, ts_factored(TS_MATRIX(0, 0), TS_MATRIX(1, 2), n))

#endif
