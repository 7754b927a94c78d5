/* The numerical half of `multifrontal.c`, which includes it once for each type T.
 *
 * A = L D U', where L and U are both unit lower triangles with the same layout, and D lies on their
 * diagonals. They are the two *sides*. A symmetric matrix has only one, and half the work.
 * `factors` holds the matrix's values by halves of edges, then the first side, then the second.
 */

/* to[i, j] -= sum of a[i, k] * b[j, k] for i >= j. Entries above the diagonal may change too. */
static void NAMED(subtract)(const ts_analysis *plan, T *restrict to, ts_int to_step,
                            const T *restrict a, ts_int a_step, const T *restrict b, ts_int height,
                            ts_int width, ts_int depth) {
    if (height * width * depth > 4000 && depth > 3) {
        void (*multiply)(char *, char *, int *, int *, int *, T *, const T *, int *, const T *,
                         int *, T *, T *, int *) = plan->multiply[IS_COMPLEX];
        T minus = -1, one = 1;
        for (ts_int j = 0; j < width; j += 48) {
            int m = height - j, n = width - j < 48 ? width - j : 48, k = depth;
            int lda = a_step, ldb = width, ldc = to_step;
            multiply("N", "T", &m, &n, &k, &minus, a + j, &lda, b + j, &ldb, &one,
                     to + j * to_step + j, &ldc);
        }
        return;
    }
    for (ts_int j = 0; j < width; j++, to += to_step) {
        ts_int k = 0;
        for (; k + 4 <= depth; k += 4) {
            const T *x = a + k * a_step, *y = b + k * width + j;
            T p = y[0], q = y[width], r = y[2 * width], s = y[3 * width];
            for (ts_int i = j; i < height; i++)
                to[i] -= x[i] * p + x[a_step + i] * q + x[2 * a_step + i] * r + x[3 * a_step + i] * s;
        }
        for (; k < depth; k++)
            for (ts_int i = j; i < height; i++) to[i] -= a[k * a_step + i] * b[k * width + j];
    }
}

/* Subtracts what the columns from `first` to `last` of a panel give to `width` later ones, which
 * begin at its row `top`. */
static void NAMED(apply)(const ts_analysis *plan, T *const *panels, int sides, ts_int height,
                         ts_int first, ts_int last, ts_int top, ts_int width, T *const *to,
                         ts_int offset, ts_int to_step, T *restrict scaled) {
    for (int side = 0; side < sides && first < last; side++) {
        const T *other = panels[sides - 1 - side];
        for (ts_int k = first; k < last; k++)
            for (ts_int j = 0; j < width; j++)
                scaled[(k - first) * width + j] = other[k * height + top + j] * other[k * height + k];
        NAMED(subtract)(plan, to[side] + offset, to_step, panels[side] + first * height + top, height,
                        scaled, height - top, width, last - first);
    }
}

/* Adds a child's update to the panel and the update of its parent. */
static void NAMED(extend_add)(const T *restrict child, ts_int size, const ts_int *at, T *panel,
                              T *update, ts_int height, ts_int width) {
    for (ts_int j = 0; j < size; j++, child += size) {
        T *restrict to = at[j] < width ? panel + at[j] * height
                                       : update + (at[j] - width) * (height - width) - width;
        for (ts_int i = j; i < size; i++) to[at[i]] += child[i];
    }
}

/* Gives 0 if a pivot has all but cancelled, 1 if all have a positive real part, and else 2. */
static int NAMED(eliminate)(const ts_analysis *plan, T *factors, int sides, T *stack, T *scaled) {
    int outcome = 1;
    for (ts_int s = 0; s < plan->supernodes; s++) {
        ts_int width = plan->firsts[s + 1] - plan->firsts[s], edge = plan->edge_starts[s];
        ts_int height = plan->row_starts[s + 1] - plan->row_starts[s], below = height - width;
        T *panels[2], *updates[2];
        for (int side = 0; side < sides; side++) {
            T *own = stack + side * plan->stack_size;
            T *panel = factors + 2 * plan->edges + side * plan->panel_size + plan->panel_starts[s];
            panels[side] = memset(panel, 0, height * width * sizeof(T));
            updates[side] = memset(own + plan->stack_places[s], 0, below * below * sizeof(T));
            for (ts_int e = edge; e < plan->edge_starts[s + 1]; e++)
                panel[plan->edge_places[e]] = factors[2 * e + side];
            for (ts_int k = plan->child_starts[s]; k < plan->child_starts[s + 1]; k++) {
                ts_int c = plan->children[k];
                ts_int start = plan->row_starts[c] + plan->firsts[c + 1] - plan->firsts[c];
                NAMED(extend_add)(own + plan->stack_places[c], plan->row_starts[c + 1] - start,
                                  plan->rows_above + start, panel, updates[side], height, width);
            }
        }
        for (ts_int j = 0, block = 0; j < width; j++) {
            if (j == block + 12) {
                ts_int columns = width - j < 12 ? width - j : 12;
                NAMED(apply)(plan, panels, sides, height, 0, block = j, j, columns, panels,
                             j * height + j, height, scaled);
            }
            NAMED(apply)(plan, panels, sides, height, block, j, j, 1, panels, j * height + j, height,
                         scaled);
            while (plan->edge_columns[edge] < plan->firsts[s] + j) edge++; /* To the diagonal. */
            T pivot = panels[0][j * height + j], inverse = 1 / pivot;
            double size = SIZE(pivot);
            if (!(size > 1e-10 * SIZE(factors[2 * edge]) && size > 1e-140 && size < 1e140)) return 0;
            if (creal(pivot) < 0) outcome = 2;
            for (int side = 0; side < sides; side++)
                for (ts_int i = j + 1; i < height; i++) panels[side][j * height + i] *= inverse;
        }
        NAMED(apply)(plan, panels, sides, height, 0, width, width, below, updates, 0, below, scaled);
    }
    return outcome;
}

/* Solves L D U' x = x, in the new order of the columns. */
static void NAMED(substitute)(const ts_analysis *plan, const T *lower, const T *upper,
                              T *restrict x, T *restrict part) {
    for (ts_int s = 0; s < plan->supernodes; s++) {
        const ts_int *rows = plan->rows + plan->row_starts[s];
        ts_int width = plan->firsts[s + 1] - plan->firsts[s];
        ts_int height = plan->row_starts[s + 1] - plan->row_starts[s];
        const T *column = lower + plan->panel_starts[s];
        if (width == 1) {
            T known = x[rows[0]];
            x[rows[0]] = known / column[0];
            for (ts_int i = 1; i < height; i++) x[rows[i]] -= column[i] * known;
            continue;
        }
        for (ts_int i = 0; i < height; i++) part[i] = x[rows[i]];
        for (ts_int j = 0; j < width; j++, column += height) {
            T known = part[j];
            part[j] = known / column[j];
            for (ts_int i = j + 1; i < height; i++) part[i] -= column[i] * known;
        }
        for (ts_int i = 0; i < height; i++) x[rows[i]] = part[i];
    }
    for (ts_int s = plan->supernodes - 1; s >= 0; s--) {
        const ts_int *rows = plan->rows + plan->row_starts[s];
        ts_int width = plan->firsts[s + 1] - plan->firsts[s];
        ts_int height = plan->row_starts[s + 1] - plan->row_starts[s];
        const T *panel = upper + plan->panel_starts[s];
        if (width == 1) {
            T total = 0;
            for (ts_int i = 1; i < height; i++) total += panel[i] * x[rows[i]];
            x[rows[0]] -= total;
            continue;
        }
        for (ts_int i = 0; i < height; i++) part[i] = x[rows[i]];
        for (ts_int j = width - 1; j >= 0; j--) {
            T total = 0;
            for (ts_int i = j + 1; i < height; i++) total += panel[j * height + i] * part[i];
            x[rows[j]] = part[j] -= total;
        }
    }
}

/* Subtracts the matrix, or its transpose, times x from r. Adds the sizes of the terms to `sizes`. */
static void NAMED(residual)(const ts_analysis *plan, const T *halves, int transposes, const T *x,
                            T *r, double *sizes) {
    for (ts_int e = 0; e < plan->edges; e++) {
        ts_int i = plan->edge_rows[e], j = plan->edge_columns[e];
        T down = halves[2 * e + transposes] * x[j];
        T up = i == j ? 0 : halves[2 * e + !transposes] * x[i];
        r[i] -= down, r[j] -= up;
        if (sizes) sizes[i] += SIZE(down), sizes[j] += SIZE(up);
    }
}

/* The componentwise backward error of one solve, whose solution has no special form. It is 1 if the
 * solution is far from that one, since the matrix is then nearly singular. */
static double NAMED(trial)(const ts_analysis *plan, const T *factors, int sides, T *work) {
    ts_int n = plan->n;
    T *x = work, *b = memset(work + n, 0, 2 * n * sizeof(T));
    const T *lower = factors + 2 * plan->edges;
    double *sizes = (double *)(b + n), worst = 0;
    for (ts_int i = 0; i < n; i++) x[i] = -ts_trial_value(i);
    NAMED(residual)(plan, factors, 0, x, b, NULL);
    memcpy(x, b, n * sizeof(T));
    NAMED(substitute)(plan, lower, lower + (sides - 1) * plan->panel_size, x, work + 3 * n);
    NAMED(residual)(plan, factors, 0, x, b, sizes);
    for (ts_int i = 0; i < n; i++) {
        double error = SIZE(x[i] - ts_trial_value(i)) < 1e-3 ? SIZE(b[i]) / sizes[i] : 1;
        if (!(error <= worst)) worst = error == error ? error : 1;
    }
    return worst;
}

/* Gives TS_UNSTABLE if the matrix needs pivoting, or if memory is short. */
int NAMED(ts_factorise)(const ts_analysis *plan, const T *data, T *factors) {
    int sides = 1;
    memset(factors, 0, 2 * plan->edges * sizeof(T));
    for (ts_int k = 0; k < plan->slots; k++) factors[plan->halves[k]] += data[k];
    double *scales = malloc(plan->n * sizeof(double));
    if (!scales) return TS_UNSTABLE;
    for (ts_int e = 0; e < plan->edges; e++) {
        ts_int i = plan->edge_rows[e], j = plan->edge_columns[e];
        if (i == j) factors[2 * e + 1] = factors[2 * e], scales[i] = sqrt(SIZE(factors[2 * e]));
    }
    for (ts_int e = 0; e < plan->edges; e++) { /* Assembly leaves asymmetries of rounding. */
        double scale = scales[plan->edge_rows[e]] * scales[plan->edge_columns[e]];
        if (!(SIZE(factors[2 * e] - factors[2 * e + 1]) <= 4e-16 * scale)) sides = 2;
    }
    free(scales);
    ts_int room = sides * plan->stack_size, tallest = plan->tallest;
    T *work = malloc((room + tallest * (tallest / 4 + 12) + 4 * plan->n) * sizeof(T));
    int outcome = work ? NAMED(eliminate)(plan, factors, sides, work, work + room) : 0;
    int is_definite = outcome == 1 && sides == 1 && !IS_COMPLEX; /* That is always stable. */
    double error = !outcome ? 1 : is_definite ? 0 : NAMED(trial)(plan, factors, sides, work);
    free(work);
    return error < 5e-14 ? sides : error < 1e-8 ? sides | TS_REFINED : TS_UNSTABLE;
}

/* Overwrites each of the `count` columns of b with its solution. Gives 0 if memory is short. */
int NAMED(ts_solve)(const ts_analysis *plan, const T *factors, int kind, int transposes, T *b,
                    ts_int count) {
    ts_int n = plan->n, apart = kind & TS_UNSYMMETRIC ? plan->panel_size : 0;
    const T *lower = factors + 2 * plan->edges + (transposes ? apart : 0);
    const T *upper = factors + 2 * plan->edges + (transposes ? 0 : apart);
    T *x = malloc(3 * n * sizeof(T));
    if (!x) return 0;
    for (T *r = x + 2 * n; count--; b += n) {
        for (ts_int i = 0; i < n; i++) x[i] = b[plan->order[i]];
        NAMED(substitute)(plan, lower, upper, x, x + n);
        if (kind & TS_REFINED) {
            for (ts_int i = 0; i < n; i++) r[i] = b[plan->order[i]];
            NAMED(residual)(plan, factors, transposes, x, r, NULL);
            NAMED(substitute)(plan, lower, upper, r, x + n);
            for (ts_int i = 0; i < n; i++) x[i] += r[i];
        }
        for (ts_int i = 0; i < n; i++) b[plan->order[i]] = x[i];
    }
    free(x);
    return 1;
}

/* Takahashi's recurrence. Gives each slot the entry of the inverse at its mirrored place, or gives 0
 * if memory is short. The inverse is found only where the factors have entries, in their layout. */
int NAMED(ts_invert)(const ts_analysis *plan, const T *factors, int kind, T *slots) {
    const ts_int size = plan->panel_size, tallest = plan->tallest;
    const T *lower = factors + 2 * plan->edges, *upper = lower + (kind & TS_UNSYMMETRIC ? size : 0);
    T *inverse = malloc((2 * size + tallest * tallest + 2 * plan->edges) * sizeof(T));
    if (!inverse) return 0;
    T *front = inverse + 2 * size, *halves = front + tallest * tallest;
    for (ts_int s = plan->supernodes - 1; s >= 0; s--) {
        const ts_int *rows = plan->rows + plan->row_starts[s], start = plan->panel_starts[s];
        ts_int width = plan->firsts[s + 1] - plan->firsts[s];
        ts_int height = plan->row_starts[s + 1] - plan->row_starts[s];
        for (ts_int j = width, t = s; j < height; j++) { /* What later supernodes have found. */
            for (ts_int last = plan->supernodes; plan->firsts[t + 1] <= rows[j];)
                if (plan->firsts[(t + last + 1) / 2] <= rows[j]) t = (t + last + 1) / 2;
                else last = (t + last + 1) / 2;
            const ts_int *theirs = plan->rows + plan->row_starts[t];
            ts_int at = rows[j] - plan->firsts[t];
            const T *column = inverse + plan->panel_starts[t] +
                              at * (plan->row_starts[t + 1] - plan->row_starts[t]);
            for (ts_int i = j; i < height; i++) {
                while (theirs[at] < rows[i]) at++;
                front[j * height + i] = column[at], front[i * height + j] = column[size + at];
            }
        }
        for (ts_int j = width - 1; j >= 0; j--) {
            const T *l = lower + start + j * height, *u = upper + start + j * height;
            T *restrict down = inverse + start + j * height, *restrict across = down + size;
            T corner = 1 / l[j];
            memset(down, 0, height * sizeof(T));
            for (ts_int k = j + 1; k < height; k++) {
                const T *column = front + k * height, weight = l[k];
                T total = 0;
                for (ts_int i = j + 1; i < height; i++)
                    down[i] -= column[i] * weight, total -= column[i] * u[i];
                across[k] = total, corner -= total * weight;
            }
            down[j] = across[j] = corner;
            for (ts_int i = j; i < height; i++)
                front[j * height + i] = down[i], front[i * height + j] = across[i];
        }
        for (ts_int e = plan->edge_starts[s]; e < plan->edge_starts[s + 1]; e++)
            for (int side = 0; side < 2; side++)
                halves[2 * e + side] = inverse[!side * size + start + plan->edge_places[e]];
    }
    for (ts_int k = 0; k < plan->slots; k++) slots[k] = halves[plan->halves[k]];
    free(inverse);
    return 1;
}

#undef T
#undef IS_COMPLEX
#undef NAMED
#undef SIZE
