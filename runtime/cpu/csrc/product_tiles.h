/* Applies `matmul`: one large product is cut into tiles, which stay in the cache and which threads
   share. The cuts depend on the sizes alone. */
#ifndef TS_PRODUCT_TILES_H
#define TS_PRODUCT_TILES_H

#include "products.h"
#include "routines.h"

enum {
    TS_TILE_ROWS = 192,
    TS_TILE_COLUMNS = 256,
    TS_SQUARE_TILE = 64,
    TS_ENOUGH_TILES = 8,
    TS_LONG_SUM = 4 * TS_DEPTH, /* The least of the inner axis that is worth a partial product. */
};

/* The axes are those of the application: the rows, the inner axis, and the columns. */
typedef struct {
    ts_application *job;
    intptr_t counts[3], sides[3]; /* The last tile along an axis also takes what is left over. */
    char *partials; /* A matrix for each cut of the inner axis but the first, which has the result. */
    bool is_symmetric; /* As `x.T @ x` is. The tiles above the diagonal are then copied. */
} ts_tiling;

/* Makes one tall matrix of a stack that is multiplied by a single matrix, if its rows are evenly spaced. */
static void ts_join_stack(ts_application *job) {
    if (job->outer_axes > 1) ts_collapse(job);
    intptr_t *lengths = job->lengths, *strides = job->strides, *core = strides + 3;
    if (job->outer_axes > 1 || lengths[0] < 2 || strides[1] || !core[0]) return;
    if (strides[0] != lengths[1] * core[0] || strides[2] != lengths[1] * core[4]) return;
    job->work *= lengths[0], lengths[1] *= lengths[0], lengths[0] = 1;
}

static void ts_run_tiles(const void *given, int64_t start, int64_t stop, int64_t block) {
    const ts_tiling *tiling = given;
    ts_application *job = tiling->job, tile = *job;
    const intptr_t *whole = job->lengths + 1, *core = job->strides + 3;
    intptr_t lengths[1 + TS_MOST_CORE_AXES], from[3];
    memcpy(lengths, job->lengths, (1 + job->core_axes) * sizeof *lengths);
    for (int64_t number = start; number < stop; number++) {
        for (intptr_t axis = 2, rest = number; axis >= 0; rest /= tiling->counts[axis--]) {
            intptr_t at = rest % tiling->counts[axis];
            from[axis] = at * tiling->sides[axis];
            lengths[1 + axis] = at + 1 < tiling->counts[axis] ? tiling->sides[axis] : whole[axis] - from[axis];
        }
        if (tiling->is_symmetric && from[2] > from[0]) continue;
        char *result = job->data[2];
        if (from[1]) result = tiling->partials + (from[1] / tiling->sides[1] - 1) * whole[0] * core[4];
        tile.lengths = lengths;
        tile.data = (char *[]){job->data[0] + from[0] * core[0] + from[1] * core[1],
                               job->data[1] + from[1] * core[2] + from[2] * core[3],
                               result + from[0] * core[4] + from[2] * core[5]};
        ts_run_block(&tile, 0, 1, block);
    }
    if (tile.has_failed) job->has_failed = true;
}

/* Cuts an axis into about `count` even parts, at multiples of `unit`. */
static void ts_cut(ts_tiling *tiling, int axis, intptr_t count, intptr_t unit) {
    intptr_t length = tiling->job->lengths[1 + axis], side = count > 1 ? length / count / unit * unit : 0;
    tiling->sides[axis] = side ? side : length;
    tiling->counts[axis] = length / tiling->sides[axis];
}

/* Adds the partial products to the result, and fills in the rest of a symmetric one. */
#define TS_FINISH(type)                                                                              \
    TS_UPTO(i, n) {                                                                                  \
        type *all = (type *)tiling->job->data[2], *row = all + i * m;                                \
        const intptr_t width = tiling->is_symmetric ? i + 1 : m;                                     \
        TS_UPTO(cut, tiling->counts[1] - 1)                                                          \
            TS_UPTO(j, width) row[j] += ((type *)tiling->partials)[(cut * n + i) * m + j];           \
        if (tiling->is_symmetric) TS_UPTO(j, i) all[j * m + i] = row[j];                             \
    }

static void ts_finish_tiles(const ts_tiling *tiling, intptr_t n, intptr_t m) {
    if (tiling->job->strides[8] == sizeof(float)) { TS_FINISH(float) } else { TS_FINISH(double) }
}

static ts_status ts_apply_in_tiles(ts_call *call, ts_tiling *tiling) {
    ts_application *job = tiling->job;
    const intptr_t n = job->lengths[1], m = job->lengths[3], *counts = tiling->counts;
    ts_buffer *partials = 0;
    if (counts[1] > 1) {
        if (!(partials = call->allocate(call, (counts[1] - 1) * n * job->strides[7]))) return TS_NO_MEMORY;
        tiling->partials = TS_MEMORY(partials);
    }
    job->grain = 1;
    ts_status status = ts_run_job(call, job, ts_run_tiles, tiling, counts[0] * counts[1] * counts[2], job->work);
    if (partials || tiling->is_symmetric) ts_finish_tiles(tiling, n, m);
    if (partials) call->release(call, partials);
    return status;
}

static inline bool ts_is_single(const ts_application *job) { return job->outer_axes == 1 && *job->lengths == 1; }

/* For BLAS's loop. A tall matrix times a small one goes in tiles: BLAS would sweep the result twice. */
static __attribute__((noinline, unused)) ts_status ts_apply_product(ts_call *call, ts_application *job) {
    if (!job->grain) ts_join_stack(job); /* BLAS would wake its threads for each matrix. */
    const intptr_t *lengths = job->lengths;
    if (!ts_is_single(job) || lengths[1] < 1024 || lengths[2] > 24 || lengths[3] > TS_TILE_COLUMNS)
        return ts_apply(call, job);
    ts_tiling tiling = {job};
    ts_cut(&tiling, 0, lengths[1] / 128, 4), ts_cut(&tiling, 1, 1, 1), ts_cut(&tiling, 2, 1, 1);
    return ts_apply_in_tiles(call, &tiling);
}

/* The inner axis is cut only if the result is too small to be shared. */
static ts_status ts_tile_product(ts_call *call, ts_application *job) {
    const intptr_t n = job->lengths[1], k = job->lengths[2], m = job->lengths[3], *core = job->strides + 3;
    ts_tiling tiling = {job};
    tiling.is_symmetric = job->data[0] == job->data[1] && n == m && core[0] == core[3] && core[1] == core[2];
    if (tiling.is_symmetric) {
        intptr_t count = ts_min(n / TS_SQUARE_TILE, TS_ENOUGH_TILES + n / TS_TILE_COLUMNS);
        ts_cut(&tiling, 0, count, TS_SQUARE_TILE), ts_cut(&tiling, 2, count, TS_SQUARE_TILE);
    } else {
        ts_cut(&tiling, 0, (n + TS_TILE_ROWS - 1) / TS_TILE_ROWS, 4), ts_cut(&tiling, 2, m / TS_TILE_COLUMNS, 64);
    }
    intptr_t lacking = TS_ENOUGH_TILES / (tiling.counts[0] * tiling.counts[2]);
    ts_cut(&tiling, 1, ts_min(lacking, k / TS_LONG_SUM), TS_DEPTH);
    if ((lacking /= tiling.counts[1]) > 1 && !tiling.is_symmetric)
        ts_cut(&tiling, 0, ts_min(lacking * tiling.counts[0], n / TS_WORTH_PACKING) & ~1, 4);
    return ts_apply_in_tiles(call, &tiling);
}

/* For the loops of products.h. Threads share a stack of small matrices, or the tiles of each large one. */
static __attribute__((noinline, unused)) ts_status ts_apply_own_product(ts_call *call, ts_application *job) {
    ts_join_stack(job);
    if (job->outer_axes > 1 || job->work < (ts_is_single(job) ? 1 << 12 : 1 << 22)) return ts_apply(call, job);
    ts_status status = TS_DONE;
    for (intptr_t left = *job->lengths; left && !status; left--) {
        status = ts_tile_product(call, job);
        TS_UPTO(k, 3) job->data[k] += job->strides[k];
    }
    return status;
}

/* Runs the inner loop of `matmul` that is its context, and signals an invalid operation if a factor
   was not finite. That spoils a whole row or column, so a look at the first of each finds it. A last
   length gives the size of a real number; of a complex one, the real part shows it. */
static __attribute__((unused)) void ts_multiply_finite(char **data, const intptr_t *lengths,
                                                       const intptr_t *strides, void *context) {
    const ts_routine *multiply = context;
    char *product = data[2];
    multiply->function(data, lengths, strides, multiply->context);
    bool is_finite = true;
    for (intptr_t k = 0; k < lengths[0]; k++, product += strides[2])
        for (int axis = 0; axis < 2; axis++)
            for (intptr_t at = 0; at < lengths[1 + 2 * axis]; at++) {
                char *item = product + at * strides[7 + axis];
                is_finite &= __builtin_isfinite(lengths[4] == sizeof(float) ? *(float *)item : *(double *)item);
            }
    if (!is_finite) feraiseexcept(FE_INVALID);
}

#endif
