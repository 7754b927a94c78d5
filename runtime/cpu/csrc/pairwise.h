/* Included by exact.h for float and for double: NumPy's pairwise sum, of terms that arrive in order.

   NumPy halves the terms, at a multiple of 8, until a run of at most 128 is left. This walks that
   tree from left to right, and so needs only the terms of one leaf at a time. A complex term counts
   as two `parts`. */
typedef struct {
    TS_REAL terms[TS_LEAF + TS_TERMS_AT_ONCE] __attribute__((aligned(64)));
    int64_t held, leaf, depth; /* The terms that wait, and how many the next leaf takes. */
    int64_t right[64];         /* Down the path to that leaf: the size of each half still to come, */
    TS_COMPLEX left[64];       /* or, where that is 0, the sum of the half that is done. */
    TS_COMPLEX total;
} TS(ts_pairwise);

TS_INLINE void TS(ts_descend)(TS(ts_pairwise) *sum, int64_t count) {
    while (count > TS_LEAF) {
        int64_t half = count / 2 & -TS_LANES;
        sum->right[sum->depth++] = count - half;
        count = half;
    }
    sum->leaf = count;
}

TS_INLINE void TS(ts_begin_sum)(TS(ts_pairwise) *sum, int64_t count) {
    sum->held = sum->depth = 0;
    sum->total = TS(ts_make)(-0.0, -0.0);
    TS(ts_descend)(sum, count);
}

TS_INLINE TS_COMPLEX TS(ts_sum_of_leaf)(const TS_REAL *terms, int64_t count, int parts) {
    typedef TS_REAL quad __attribute__((vector_size(4 * sizeof *terms), aligned(sizeof *terms)));
    TS_COMPLEX sum = {-0.0, -0.0};
    int64_t k = 0;
    if (count >= TS_LANES) {
        quad a = *(const quad *)terms, b = *(const quad *)(terms + 4);
        for (k = TS_LANES; k + TS_LANES <= count; k += TS_LANES)
            a += *(const quad *)(terms + k), b += *(const quad *)(terms + k + 4);
        if (parts == 1) sum.re = ((a[0] + a[1]) + (a[2] + a[3])) + ((b[0] + b[1]) + (b[2] + b[3]));
        else sum = TS(ts_make)((a[0] + a[2]) + (b[0] + b[2]), (a[1] + a[3]) + (b[1] + b[3]));
    }
    for (; k < count; k += parts) sum.re += terms[k], sum.im += parts == 2 ? terms[k + 1] : 0;
    return sum;
}

/* The whole sum of `count` real numbers that lie side by side. */
TS_HELPER TS_COMPLEX TS(ts_pairwise_row)(const TS_REAL *terms, int64_t count, int parts) {
    if (count <= TS_LEAF) return TS(ts_sum_of_leaf)(terms, count, parts);
    int64_t half = count / 2 & -TS_LANES;
    TS_COMPLEX left = TS(ts_pairwise_row)(terms, half, parts);
    TS_COMPLEX right = TS(ts_pairwise_row)(terms + half, count - half, parts);
    return TS(ts_make)(left.re + right.re, left.im + right.im);
}

/* Adds up every leaf whose terms are all there. */
TS_HELPER __attribute__((noinline)) void TS(ts_add_leaves)(TS(ts_pairwise) *sum, int parts) {
    const TS_REAL *terms = sum->terms;
    while (sum->held >= sum->leaf) {
        TS_COMPLEX done = TS(ts_sum_of_leaf)(terms, sum->leaf, parts);
        terms += sum->leaf, sum->held -= sum->leaf;
        while (sum->depth && !sum->right[sum->depth - 1]) {
            TS_COMPLEX left = sum->left[--sum->depth];
            done = TS(ts_make)(left.re + done.re, left.im + done.im);
        }
        if (!sum->depth) {
            sum->total = done;
            return;
        }
        int64_t next = sum->right[sum->depth - 1];
        sum->left[sum->depth - 1] = done, sum->right[sum->depth - 1] = 0;
        TS(ts_descend)(sum, next);
    }
    __builtin_memmove(sum->terms, terms, sum->held * sizeof *terms);
}

/* Takes note of `count` more terms, which have been put after those that were held. */
TS_INLINE void TS(ts_take_terms)(TS(ts_pairwise) *sum, int64_t count, int parts) {
    if ((sum->held += count * parts) < sum->leaf) return;
    if (sum->depth) TS(ts_add_leaves)(sum, parts);
    else sum->total = TS(ts_sum_of_leaf)(sum->terms, sum->leaf, parts);
}
