/* Sparse LU by the multifrontal method, for `library/scipy/sparse/host/multifrontal.py`.
 *
 * The pattern is taken to be symmetric and the pivots lie on the diagonal, so one analysis serves
 * every matrix of that pattern. A *supernode* is a run of columns with the same rows below it. Its
 * columns are a dense *panel*, and what they subtract from later ones is a dense *update*.
 */
#ifndef __clang__
#pragma GCC optimize("cx-limited-range") /* Pivots are kept far from overflow. */
#endif

#include <complex.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef int64_t ts_int;

/* The elimination tree, and the number of entries in each column of L, with the diagonal.
 * `earlier[starts[j]..starts[j + 1])` are the neighbours of j that come before it. */
void ts_elimination_tree(ts_int n, const ts_int *starts, const ts_int *earlier, ts_int *parent,
                         ts_int *counts, ts_int *seen) {
    for (ts_int row = 0; row < n; row++) {
        parent[row] = n, counts[row] = 1, seen[row] = row;
        for (ts_int k = starts[row]; k < starts[row + 1]; k++)
            for (ts_int j = earlier[k]; seen[j] != row; j = parent[j]) {
                seen[j] = row, counts[j]++;
                if (parent[j] == n) parent[j] = row;
            }
    }
}

/* Each column's place in a postorder of the tree. Both arrays have room for the common root, n. */
void ts_postorder(ts_int n, const ts_int *parent, ts_int *place, ts_int *unused) {
    for (ts_int j = 0; j <= n; j++) place[j] = 1; /* At first the size of its subtree. */
    for (ts_int j = 0; j < n; j++) place[parent[j]] += place[j];
    unused[n] = n; /* Below this, a column's range is not yet given to its children. */
    for (ts_int j = n - 1; j >= 0; j--) {
        ts_int size = place[j];
        unused[j] = place[j] = unused[parent[j]] - 1;
        unused[parent[j]] -= size;
    }
}

/* The first column of each supernode, and then n. Gives their number. A column joins its
 * predecessor's if it is that one's parent, and few zeros must be stored for it. */
ts_int ts_supernodes(ts_int n, const ts_int *parent, const ts_int *counts, ts_int *firsts) {
    ts_int found = 0, zeros = 0;
    for (ts_int j = 0; j < n; j++) {
        if (j && parent[j - 1] == j) {
            ts_int width = j - firsts[found - 1], more = width * (counts[j] - counts[j - 1] + 1);
            if (!more || 8 * (zeros + more) <= (width + 1) * (counts[j] + width / 2)) {
                zeros += more;
                continue;
            }
        }
        firsts[found++] = j, zeros = 0;
    }
    firsts[found] = n;
    return found;
}

/* The rows of each panel, which come out in order. `owner` is each column's supernode. */
void ts_panel_rows(ts_int n, const ts_int *starts, const ts_int *earlier, const ts_int *owner,
                   const ts_int *above, ts_int *ends, ts_int *rows, ts_int *seen) {
    for (ts_int row = 0; row < n; row++) {
        seen[owner[row]] = row, rows[ends[owner[row]]++] = row;
        for (ts_int k = starts[row]; k < starts[row + 1]; k++)
            for (ts_int s = owner[earlier[k]]; seen[s] != row; s = above[s])
                seen[s] = row, rows[ends[s]++] = row;
    }
}

typedef struct {
    ts_int n, supernodes, slots, edges, panel_size, stack_size, tallest;
    const ts_int *order;        /* The original number of each column. */
    const ts_int *firsts;       /* These four have an item for each supernode, and one more. */
    const ts_int *row_starts, *panel_starts, *edge_starts;
    const ts_int *child_starts, *children;
    const ts_int *stack_places; /* Of each supernode's update. */
    const ts_int *rows;
    const ts_int *rows_above;   /* Where each of `rows` is among those of the parent. */
    const ts_int *halves;       /* For each slot: twice its edge, and one more above the diagonal. */
    const ts_int *edge_rows, *edge_columns, *edge_places; /* Below or on the diagonal. */
    void *multiply[2];          /* BLAS's dgemm and zgemm. */
} ts_analysis;

/* Where each supernode's update lies. Those of odd depth lie at the other end of the stack, so that
 * none overlaps its children's. Gives the size of the stack; `depths` is scratch. */
ts_int ts_stack_updates(ts_int count, const ts_int *above, const ts_int *sizes, ts_int *places,
                        ts_int *depths) {
    ts_int tops[2] = {0, 0}, most = 0;
    depths[count] = 0;
    for (ts_int s = count - 1; s >= 0; s--) depths[s] = depths[above[s]] + 1;
    for (ts_int s = 0; s <= count; s++) places[s] = 0; /* Until its turn: its children's sizes. */
    for (ts_int s = 0; s < count; s++) {
        ts_int side = depths[s] & 1, children = places[s];
        places[s] = tops[side], tops[side] += sizes[s], places[above[s]] += sizes[s];
        if (tops[0] + tops[1] > most) most = tops[0] + tops[1];
        tops[!side] -= children;
    }
    for (ts_int s = 0; s < count; s++)
        if (depths[s] & 1) places[s] = most - places[s] - sizes[s];
    return most;
}

static inline double ts_trial_value(ts_int i) { return 1 + (i * 2654435761 & 1023) / 1024.; }

enum { TS_UNSTABLE, TS_SYMMETRIC, TS_UNSYMMETRIC, TS_REFINED = 4 };

#define T double
#define IS_COMPLEX 0
#define NAMED(name) name##_real
#define SIZE(x) fabs(x)
#include "multifrontal_numbers.h"

#define T double complex
#define IS_COMPLEX 1
#define NAMED(name) name##_complex
#define SIZE(x) (fabs(creal(x)) + fabs(cimag(x)))
#include "multifrontal_numbers.h"
