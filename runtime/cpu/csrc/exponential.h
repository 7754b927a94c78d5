/* The exponential of a small matrix, and its derivative: Taylor's series, scaled and squared.

   The work is on real matrices with sides that are a multiple of four. A complex element becomes a
   block of 2 x 2. For the derivative, each matrix is followed in memory by its tangent. */
#ifndef TS_EXPONENTIAL_H
#define TS_EXPONENTIAL_H

#include "products.h"
#include "routines.h"

enum { TS_TAYLOR_DEGREE = 16 };
#define TS_TAYLOR_NORM 0.7 /* Up to this norm, the rest of the series is below the rounding. */
#define TS_LARGEST_NORM 2048. /* Beyond it SciPy, which needs fewer squarings, is more accurate. */

typedef double ts_quad __attribute__((vector_size(32), aligned(8), may_alias));
typedef struct { intptr_t side, area; bool has_tangent; double *spare; } ts_padded;

static void ts_padded_product(intptr_t side, const double *a, const double *b, double *c) {
    const intptr_t row = side * sizeof(double), step = sizeof(double);
    (row >= TS_WIDE ? ts_wide_doubles : ts_four_doubles)(
        (ts_matrix[]){{(char *)a, row, step}, {(char *)b, row, step}, {(char *)c, row, step}},
        side, side, side);
}

/* c = a @ b, with the product rule for the tangents. */
static void ts_padded_times(const ts_padded *p, const double *a, const double *b, double *c) {
    ts_padded_product(p->side, a, b, c);
    if (!p->has_tangent) return;
    ts_padded_product(p->side, a, b + p->area, c + p->area);
    ts_padded_product(p->side, a + p->area, b, p->spare);
    for (intptr_t k = 0; k < p->area; k += 4) *(ts_quad *)(c + p->area + k) += *(ts_quad *)(p->spare + k);
}

/* Copies a matrix among the zeros of `to`, and gives its 1-norm. That is NaN if an element is. */
static double ts_embed(double *to, intptr_t side, ts_matrix a, intptr_t n, bool is_complex) {
    double norm = 0;
    TS_UPTO(j, n) {
        double sum = 0;
        TS_UPTO(i, n) {
            const double *z = &TS_AT(a, i, j);
            double *at = to + (i * side + j) * (1 + is_complex);
            sum += fabs(at[0] = z[0]);
            if (is_complex) sum += fabs(z[1]), at[1] = -z[1], at[side] = z[1], at[side + 1] = z[0];
        }
        norm = sum > norm || sum != sum ? sum : norm;
    }
    return norm;
}

/* `space` has room for six matrices, and `a` is the first. Gives the one that holds the result. */
static double *ts_exponentiate(const ts_padded *p, double *space, int squarings) {
    const intptr_t size = p->area * (1 + p->has_tangent);
    double *a = space, *square = a + size, *cube = square + size, *fourth = cube + size;
    double *sum = fourth + size, *other = sum + size, factors[TS_TAYLOR_DEGREE + 1] = {1};
    const double shrink = 1. / (1 << squarings);
    for (int k = 1; k <= TS_TAYLOR_DEGREE; k++) factors[k] = factors[k - 1] * (shrink / k);
    ts_padded_times(p, a, a, square), ts_padded_times(p, square, a, cube), ts_padded_times(p, square, square, fourth);
    for (int first = TS_TAYLOR_DEGREE - 4; first >= 0; first -= 4) { /* Horner's rule in the fourth power. */
        const bool is_top = first + 4 == TS_TAYLOR_DEGREE;
        const double *higher = is_top ? fourth : other, f4 = is_top ? factors[first + 4] : 1;
        const double f1 = factors[first + 1], f2 = factors[first + 2], f3 = factors[first + 3];
        if (!is_top) ts_padded_times(p, sum, fourth, other);
        for (intptr_t k = 0; k < size; k += 4)
            *(ts_quad *)(sum + k) = f4 * *(ts_quad *)(higher + k) + f3 * *(ts_quad *)(cube + k) +
                                    f2 * *(ts_quad *)(square + k) + f1 * *(ts_quad *)(a + k);
        TS_UPTO(i, p->side) sum[i * (p->side + 1)] += factors[first];
    }
    while (squarings--) {
        double *root = sum;
        ts_padded_times(p, root, root, other);
        sum = other, other = root;
    }
    return sum;
}

/* An inner loop "(m,m)->(m,m)", or "(m,m),(m,m)->(m,m)" for the derivative along the second matrix.
   Two last lengths give the number of inputs, and of the real parts in an element. */
static __attribute__((unused)) void ts_expm(char **data, const intptr_t *lengths, const intptr_t *strides,
                                            void *context) {
    const intptr_t n = lengths[1], inputs = lengths[2], parts = lengths[3], *s = strides + inputs + 1;
    const intptr_t side = (n * parts + 3) / 4 * 4, area = side * side;
    char *memory = malloc((6 * inputs + 1) * area * sizeof(double) + 64);
    if (!memory) return;
    double *space = (double *)(memory + -(uintptr_t)memory % 64);
    const ts_padded p = {side, area, inputs == 2, space + 6 * inputs * area};
    TS_UPTO(problem, lengths[0]) {
        char *at[3];
        TS_UPTO(j, inputs + 1) at[j] = data[j] + problem * strides[j];
        memset(space, 0, inputs * area * sizeof(double));
        double norm = ts_embed(space, side, TS_MATRIX(0, 0), n, parts == 2);
        double reach = p.has_tangent ? ts_embed(space + area, side, TS_MATRIX(1, 2), n, parts == 2) : 0;
        if (!(norm <= TS_LARGEST_NORM && reach <= 1e250)) {
            feraiseexcept(FE_INVALID);
            break;
        }
        int squarings = 0; /* The degree also reaches from any row to any column, so no zero is spurious. */
        while (norm > TS_TAYLOR_NORM || TS_TAYLOR_DEGREE << squarings < n - 1) norm /= 2, squarings++;
        const double *found = ts_exponentiate(&p, space, squarings) + p.has_tangent * area;
        const ts_matrix result = TS_MATRIX(inputs, 2 * inputs);
        TS_UPTO(i, n) TS_UPTO(part, parts) TS_UPTO(j, n)
            (&TS_AT(result, i, j))[part] = found[(i * parts + part) * side + j * parts];
    }
    free(memory);
}

#endif
