/* Dense matrices so small that the Python of scipy.linalg would take most of the time. These inner
   loops call LAPACK by pointer, and report what they leave to the library as NumPy's loops do. */
#ifndef TS_DENSE_H
#define TS_DENSE_H

#include "lapack.h"

enum { TS_BLOCK_ROOM = 66 }; /* Times a side, enough workspace for LAPACK's own size of block. */

typedef enum { TS_GENERAL, TS_SYMMETRIC, TS_HERMITIAN, TS_DEFINITE } ts_structure;

typedef struct {
    intptr_t size; /* Of an item: a double, or a complex one. */
    ts_routine potrf, getrf, gecon, getrs;
    ts_structure structure;
    bool lower;
    int results; /* Of a factorisation: 2 if the pivots or `lower` follow the factor. */
    int inputs;  /* Of a system: 1 for an inverse. */
} ts_dense;

#define TS_FORTRAN(data, n, size) ((ts_matrix){data, size, (n) * (size)})

static void ts_copy_matrix(ts_matrix to, ts_matrix from, intptr_t rows, intptr_t columns, intptr_t size) {
    TS_UPTO(j, columns)
        ts_copy_row(TS_PLACE(to, 0, j), to.row_step, TS_PLACE(from, 0, j), from.row_step, rows, size);
}

/* Fills the triangle that is not read from the one that is, and gives a bound on the 1-norm. */
static double ts_complete(const ts_dense *d, ts_matrix a, intptr_t n) {
    const bool is_complex = d->size > sizeof(double), conjugates = d->structure != TS_SYMMETRIC;
    double norm = 0;
    TS_UPTO(j, n) {
        double sum = 0;
        TS_UPTO(i, n) {
            double *z = &TS_AT(a, i, j), *mirror = &TS_AT(a, j, i);
            if (d->structure && (d->lower ? i <= j : i >= j)) {
                z[0] = mirror[0];
                if (is_complex) z[1] = !conjugates ? mirror[1] : i == j ? 0 : -mirror[1];
            }
            sum += fabs(z[0]) + (is_complex ? fabs(z[1]) : 0);
        }
        norm = fmax(norm, sum);
    }
    return norm;
}

/* An inner loop "(m,m),(m,n)->(m,n)", or "(m,m)->(m,m)" for the inverse. It leaves to SciPy any
   matrix that is near enough to singular for SciPy to warn. */
static __attribute__((unused)) void ts_solve_dense(char **data, const intptr_t *lengths, const intptr_t *strides,
                                                   void *context) {
    const ts_dense *d = context;
    const intptr_t size = d->size, *s = strides + d->inputs + 1;
    int n = lengths[1], sides = lengths[d->inputs];
    char *space = malloc(n * size * (2 * n + sides + 7));
    if (!space) return;
    char *copy = space + n * n * size, *work = copy + n * n * size, *pivots = work + 6 * n * size;
    const ts_matrix a = TS_FORTRAN(space, n, size), x = TS_FORTRAN(pivots + n * size, n, size);
    bool holds = true;
    for (intptr_t problem = 0; holds && problem < lengths[0]; problem++) {
        char *at[3];
        TS_UPTO(j, d->inputs + 1) at[j] = data[j] + problem * strides[j];
        ts_copy_matrix(a, TS_MATRIX(0, 0), n, n, size);
        if (d->inputs == 2) ts_copy_matrix(x, TS_MATRIX(1, 2), n, sides, size);
        else memset(x.data, 0, n * n * size);
        TS_UPTO(i, d->inputs == 2 ? 0 : n) TS_AT(x, i, i) = 1;
        holds = ts_all_finite(a, n, n, size) && ts_all_finite(x, n, sides, size);
        double norm = holds ? ts_complete(d, a, n) : 0, reciprocal_condition;
        if (holds && d->structure == TS_DEFINITE)
            holds = !TS_INFO_OF(d->potrf, d->lower ? "L" : "U", &n, memcpy(copy, space, n * n * size), &n);
        holds = holds && norm < 1e300 && !TS_INFO_OF(d->getrf, &n, &n, space, &n, pivots) &&
                !TS_INFO_OF(d->gecon, "1", &n, space, &n, &norm, &reciprocal_condition, work, work + 4 * n * size) &&
                reciprocal_condition > 1e-13 && !TS_INFO_OF(d->getrs, "N", &n, &sides, space, &n, pivots, x.data, &n);
        ts_copy_matrix(TS_MATRIX(d->inputs, 2 * d->inputs), x, n, sides, size);
    }
    if (!holds) feraiseexcept(FE_INVALID);
    free(space);
}

/* An inner loop "(m,m)->(m,m)" for `cholesky`. `cho_factor` has a second result "()", and leaves the
   other triangle as it was. `lu_factor`, whose structure is general, has the pivots "(m)". */
static __attribute__((unused)) void ts_factor_dense(char **data, const intptr_t *lengths, const intptr_t *strides,
                                                    void *context) {
    const ts_dense *d = context;
    const intptr_t size = d->size, *s = strides + 1 + d->results;
    int n = lengths[1];
    char *space = malloc(n * (n + 1) * size);
    if (!space) return;
    int *pivots = (int *)(space + n * n * size);
    const ts_matrix a = TS_FORTRAN(space, n, size);
    TS_UPTO(problem, lengths[0]) {
        char *at[3];
        TS_UPTO(j, 1 + d->results) at[j] = data[j] + problem * strides[j];
        ts_copy_matrix(a, TS_MATRIX(0, 0), n, n, size);
        if (!ts_all_finite(a, n, n, size) || (d->structure ? TS_INFO_OF(d->potrf, d->lower ? "L" : "U", &n, space, &n)
                                                           : TS_INFO_OF(d->getrf, &n, &n, space, &n, pivots))) {
            feraiseexcept(FE_INVALID);
            break;
        }
        if (!d->structure) TS_UPTO(i, n) *(int *)(at[2] + i * s[4]) = pivots[i] - 1;
        else if (d->results == 2) *at[2] = d->lower;
        else TS_UPTO(j, n) memset(TS_PLACE(a, d->lower ? 0 : j + 1, j), 0, (d->lower ? j : n - 1 - j) * size);
        ts_copy_matrix(TS_MATRIX(1, 2), a, n, n, size);
    }
    free(space);
}

/* An inner loop "(m,m)->(m),(m,m)" for `eigh`. Its context is `syevr` or `heevr`, which is SciPy's
   choice, so the vectors have SciPy's signs. Two last lengths give the size of an item, and 2 for
   the lower triangle. */
static __attribute__((unused)) void ts_eigh_dense(char **data, const intptr_t *lengths, const intptr_t *strides,
                                                  void *context) {
    const ts_routine evr = *(ts_routine *)context;
    const intptr_t size = lengths[2], *s = strides + 3;
    int n = lengths[1], room = TS_BLOCK_ROOM * n, found, one = 1;
    char *space = malloc((2 * n * n + 3 * room + 2 * n) * size), *triangle = lengths[3] == 2 ? "L" : "U";
    if (!space) return;
    char *vectors = space + n * n * size, *work = vectors + n * n * size, *reals = work + room * size;
    char *integers = reals + room * size, *values = integers + room * size, *support = values + n * size;
    double zero = 0;
    TS_UPTO(problem, lengths[0]) {
        char *at[3];
        TS_UPTO(j, 3) at[j] = data[j] + problem * strides[j];
        ts_copy_matrix(TS_FORTRAN(space, n, size), TS_MATRIX(0, 0), n, n, size);
#define TS_EVR(...) TS_INFO_OF(evr, "V", "A", triangle, &n, space, &n, &zero, &zero, &one, &n, &zero, &found, values, \
                           vectors, &n, support, work, &room, __VA_ARGS__, &room)
        fexcept_t flags; /* The routine finds out how NaN and infinity behave by making them. */
        fegetexceptflag(&flags, FE_ALL_EXCEPT);
        bool fails = !ts_all_finite(TS_FORTRAN(space, n, size), n, n, size) ||
                     (size == sizeof(double) ? TS_EVR(integers) : TS_EVR(reals, &room, integers));
        fesetexceptflag(&flags, FE_ALL_EXCEPT);
        if (fails) {
            feraiseexcept(FE_INVALID);
            break;
        }
        ts_copy_row(at[1], s[2], values, sizeof(double), n, sizeof(double));
        ts_copy_matrix(TS_MATRIX(2, 3), TS_FORTRAN(vectors, n, size), n, n, size);
    }
    free(space);
}

/* An inner loop "(m,n)->(m,p),(p,n)" for `qr`. Its context is `geqrf`, and then `orgqr` or `ungqr`.
   A last length gives the size of an item. */
static __attribute__((unused)) void ts_qr_dense(char **data, const intptr_t *lengths, const intptr_t *strides,
                                                void *context) {
    const ts_routine *lapack = context;
    const intptr_t size = lengths[4], *s = strides + 3;
    int m = lengths[1], n = lengths[2], p = lengths[3], k = m < n ? m : n, wide = n > p ? n : p;
    int room = TS_BLOCK_ROOM * wide;
    char *space = malloc((m * wide + k + room) * size);
    if (!space) return;
    char *reflectors = space + m * wide * size, *work = reflectors + k * size;
    const ts_matrix a = TS_FORTRAN(space, m, size);
    TS_UPTO(problem, lengths[0]) {
        char *at[3];
        TS_UPTO(j, 3) at[j] = data[j] + problem * strides[j];
        ts_copy_matrix(a, TS_MATRIX(0, 0), m, n, size);
        if (!ts_all_finite(a, m, n, size) || TS_INFO_OF(lapack[0], &m, &n, space, &m, reflectors, work, &room)) {
            feraiseexcept(FE_INVALID);
            break;
        }
        const ts_matrix r = TS_MATRIX(2, 4);
        ts_copy_matrix(r, a, p, n, size);
        TS_UPTO(i, p) TS_UPTO(j, i < n ? i : n) memset(TS_PLACE(r, i, j), 0, size);
        TS_INFO_OF(lapack[1], &m, &p, &k, space, &m, reflectors, work, &room);
        ts_copy_matrix(TS_MATRIX(1, 2), a, m, p, size);
    }
    free(space);
}

/* Runs the inner loop that is its context, unless a square matrix, its one input, is not finite.
   Two last lengths give the size of an item and the number of arguments. */
static __attribute__((unused)) void ts_finite_dense(char **data, const intptr_t *lengths, const intptr_t *strides,
                                                    void *context) {
    const ts_routine *inner = context;
    const intptr_t n = lengths[1], *s = strides + lengths[3];
    TS_UPTO(problem, lengths[0])
        if (!ts_all_finite((ts_matrix){data[0] + problem * strides[0], s[0], s[1]}, n, n, lengths[2]))
            return (void)feraiseexcept(FE_INVALID);
    inner->function(data, lengths, strides, inner->context);
}

#endif
