/* Runs consecutive stages together, by split tiling. Include threads.c first.

   The rows are cut into one band for each thread. A band is walked in strips, and in each strip
   every stage runs, some rows behind those that it depends on. A band does only the iterations that
   need nothing of its neighbours, so each stage starts later and stops earlier than those before:

       stage 2   sssss.......ssssssssss.......sssss      . run by a band
       stage 1   sss...........ssssss...........sss      s run by a seam, once all bands are done
       stage 0   s...............ss...............s
                 |---- band 0 ----||---- band 1 ----|

   The rows form a ring, in which the last is next to the first. So a periodic neighbour is as near
   as any other, and the first seam holds both ends of the grid. */

/* A function that takes a slight share of the time. A first call waits for the support library to be
   compiled, so there it is not optimised. */
#ifndef TS_SLIGHT
#define TS_SLIGHT static
#endif

enum {
    STRIP_BYTES = 128 << 10, /* Of all arrays together. */
    STRIP_WORK = 1 << 14,    /* The least that is worth a call of a kernel. */
    CACHE_BYTES = 768 << 10, /* The most that the last stage may lag behind the first, */
    LEAST_LAG = 8,           /* unless that is fewer rows than this. */
    BAND_WORK = 1 << 18,     /* The least that is worth moving a seam between two cores. */
    UNINTERRUPTED_WORK = 4 * LONG_WORK, /* For each thread. */
    LINE = 64, /* Of the cache, in bytes. */
    MOST_STAGES = 96,
    MOST_GRIDS = 96,
};

/* Rows at each end of a band. */
typedef struct { int64_t top, bottom; } margins;

/* An array, or the part of one that some leading subscripts select. */
typedef struct {
    char *data;
    int64_t origin, rows, row_bytes;
    margins touched, written; /* What seams may touch or write for the stages so far. */
    bool is_written;
    ts_buffer *promise; /* If it has one, then each band has a window of `capacity` rows, */
    ts_buffer *windows; /* and those lie here one after the other, from `data` on. */
    int64_t capacity, accesses;
} grid;

typedef struct {
    ts_stage stage;
    bool may_begin; /* No promised array is live before it. */
    int64_t chunk;  /* It is cut only at multiples of so many rows. */
    margins left;   /* The rows that it leaves to seams. */
    uint8_t grids[TS_MAX_ACCESSES];
} queued_stage;

typedef struct {
    queued_stage *stages;
    int count, grid_count, bands;
    int64_t ring, strip; /* In rows. */
    int64_t lag, seam;   /* The greatest bottom margin, and the greatest sum of two margins. */
    uint64_t work;
    grid grids[MOST_GRIDS];
} tiling;

TS_BRIEF int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

TS_BRIEF int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

/* The buffer of an array that has no memory, or null. */
static ts_buffer *promise_of(const ts_access *access) {
    ts_buffer *buffer = access->pointer < 0 ? NULL : head_of(access->data);
    return buffer && buffer->is_promise ? buffer : NULL;
}

/* ---- Planning ---- */

/* Gives -1 if the access overlaps another grid whose rows are not its own, and one is written. */
static int grid_for(tiling *plan, const ts_access *access) {
    ts_buffer *promise = promise_of(access);
    char *data = promise && promise->storage ? TS_MEMORY(promise->storage) : access->data;
    if (promise && promise->storage) promise = NULL;
    char *end = data + (promise ? 1 : access->rows * access->row_bytes);
    int found = plan->grid_count;
    for (int k = 0; k < plan->grid_count; k++) {
        grid *each = &plan->grids[k];
        if (each->data == data && each->origin == access->origin && each->rows == access->rows &&
            each->row_bytes == access->row_bytes) {
            found = k;
            continue;
        }
        char *its_end = each->data + (each->promise ? 1 : each->rows * each->row_bytes);
        if (data < its_end && each->data < end && (access->writes || each->is_written)) return -1;
    }
    if (found == MOST_GRIDS) return -1;
    if (found == plan->grid_count)
        plan->grids[plan->grid_count++] = (grid){data, access->origin, access->rows, access->row_bytes,
                                                 .is_written = promise, .promise = promise};
    plan->grids[found].is_written |= access->writes;
    return found;
}

/* What to add to the offsets of an access, so that they go the shorter way round the ring. */
TS_BRIEF int64_t wrap(const tiling *plan, const ts_access *access) {
    if (access->pointer >= 0) return 0;
    return 2 * access->low > plan->ring ? -plan->ring : -2 * access->high > plan->ring ? plan->ring : 0;
}

TS_BRIEF void widen(margins *own, margins needed) {
    own->top = larger(own->top, needed.top);
    own->bottom = larger(own->bottom, needed.bottom);
}

/* Finds the margins of one more stage: a band must keep clear of what seams have yet to do. */
static bool add_stage(tiling *plan, queued_stage *queued) {
    const ts_stage *stage = &queued->stage;
    margins left = {0, 0};
    for (int k = 0; k < stage->access_count; k++) {
        const ts_access *access = &stage->accesses[k];
        int number = grid_for(plan, access);
        if (number < 0) return false;
        grid *own = &plan->grids[queued->grids[k] = number];
        margins pending = access->writes ? own->touched : own->written;
        int64_t low = access->low + wrap(plan, access), high = access->high + wrap(plan, access);
        if (own->is_written) widen(&left, (margins){pending.top - low, pending.bottom + high});
    }
    int64_t slack = (queued->chunk - 1) * stage->step;
    queued->left = (margins){left.top + slack, left.bottom};
    margins most = {left.top + slack, left.bottom + slack}, all = most;
    for (int k = 0; k < stage->access_count; k++) {
        const ts_access *access = &stage->accesses[k];
        grid *own = &plan->grids[queued->grids[k]];
        int64_t low = access->low + wrap(plan, access), high = access->high + wrap(plan, access);
        margins reached = {most.top + high, most.bottom - low};
        widen(&own->touched, reached);
        if (access->writes) widen(&own->written, reached);
        if (own->is_written) widen(&all, own->touched);
        own->accesses++;
    }
    plan->lag = larger(plan->lag, all.bottom);
    plan->seam = larger(plan->seam, all.top + all.bottom);
    plan->work += stage->work;
    return true;
}

TS_SLIGHT int64_t bytes_in_a_row(const tiling *plan) {
    int64_t bytes = 1;
    for (int k = 0; k < plan->grid_count; k++)
        if (plan->grids[k].rows > 1) bytes += plan->grids[k].row_bytes;
    return bytes;
}

/* How many of the stages spread their work evenly over one ring. This sets its size. */
TS_SLIGHT int fit_ring(tiling *plan, int count) {
    const ts_stage *lead = &plan->stages->stage;
    for (int k = 1; k < count && lead->rows == 1; k++) lead = &plan->stages[k].stage;
    int64_t length = lead->rows * lead->step;
    plan->ring = plan->work = 0;
    for (int k = 0; k < count; k++) {
        const ts_stage *stage = &plan->stages[k].stage;
        int64_t reach = stage->first + (stage->rows - 1) * stage->step + 1;
        for (const ts_access *each = stage->accesses; each < stage->accesses + stage->access_count; each++)
            reach = larger(reach, each->origin + each->rows);
        bool is_slight = stage->work < BLOCK_WORK || stage->work < lead->work / 16;
        if (4 * reach > 5 * length || !(is_slight || 3 * stage->rows * stage->step > 2 * length)) return k;
        plan->ring = larger(plan->ring, reach);
        plan->work += stage->work;
    }
    return count;
}

/* `run` cuts work into a power of two of blocks, and other numbers of threads balance by stealing. */
TS_SLIGHT int bands_for(uint64_t work, int threads) {
    int wanted = threads & (threads - 1) ? 2 * threads : threads, bands = 1;
    while (bands < wanted && bands < TS_MAX_BLOCKS && 2 * bands * (uint64_t)BAND_WORK <= work) bands *= 2;
    return bands;
}

/* Plans up to `count` stages. Gives the most that may run together, which is perhaps fewer than
   were planned. The shortest run is taken if it is legal, and a longer one if it also pays. */
TS_SLIGHT int add_stages(tiling *plan, int count, bool ends_life, int threads) {
    int64_t height = plan->ring / plan->bands;
    int taken = 0;
    plan->grid_count = plan->lag = plan->seam = plan->work = 0;
    for (int k = 0; k < count && add_stage(plan, &plan->stages[k]) && plan->seam <= height; k++) {
        if (!(k + 1 < count ? plan->stages[k + 1].may_begin : ends_life)) continue;
        int64_t bytes = bytes_in_a_row(plan);
        bool is_cached = plan->lag <= LEAST_LAG || plan->lag * bytes <= CACHE_BYTES;
        bool is_brief = plan->work <= (uint64_t)UNINTERRUPTED_WORK * threads;
        if (taken && !(is_cached && is_brief && 2 * plan->seam <= height)) break;
        taken = k + 1;
    }
    return taken;
}

/* Plans the longest run of stages from the first that holds the whole life of each promised array.
   `ends_life` says that none is live after the last. Gives false if the first must run alone. */
TS_SLIGHT bool plan_tiling(tiling *plan, queued_stage *stages, int count, bool ends_life, int threads) {
    plan->stages = stages;
    int fitting = stages->may_begin ? fit_ring(plan, count) : 0;
    ends_life = fitting < count ? stages[fitting].may_begin : ends_life;
    for (plan->bands = fitting ? bands_for(plan->work, threads) : 0; plan->bands; plan->bands /= 2) {
        if (!(plan->count = add_stages(plan, fitting, ends_life, threads))) break;
        if (plan->count < fitting) add_stages(plan, plan->count, true, threads);
        if (bands_for(plan->work, threads) < plan->bands) continue;
        int64_t bytes = bytes_in_a_row(plan);
        plan->strip = larger(STRIP_BYTES / bytes, 1 + STRIP_WORK * plan->count * plan->ring / plan->work);
        if (plan->strip > 64) plan->strip &= -64; /* Whole vectors, if the rows are single elements. */
        return plan->count > 1;
    }
    plan->count = 1;
    return false;
}

/* ---- Windows ----

   A row of a promised array lies at its position less a `shift`, which grows as a band slides its
   window. A band ends with its last row at the end of its window, next to the first row of the
   following band. So a seam finds the rows on both sides of it in one piece. */

static int64_t band_start(const tiling *plan, int64_t band) { return plan->ring * band / plan->bands; }

static int64_t shift_at_seam(const tiling *plan, const grid *own, int64_t seam) {
    return own->capacity ? band_start(plan, seam) - seam * own->capacity : 0;
}

/* A window holds both margins, and room to slide so far that moving the live rows costs little.
   Gives 0 if that is no less than a band. */
TS_SLIGHT int64_t window_rows(const tiling *plan, const grid *own) {
    int64_t room = plan->strip + 8 * own->touched.bottom / own->accesses;
    int64_t rows = own->touched.top + own->touched.bottom + room;
    return rows < plan->ring / plan->bands ? rows : 0;
}

/* Windows begin as far into a cache line as a like array does, so one cut aligns the rows of both. */
TS_SLIGHT int64_t place_in_line(const tiling *plan, const grid *own) {
    for (const grid *each = plan->grids; each < plan->grids + plan->grid_count; each++)
        if (!each->promise && each->row_bytes == own->row_bytes) return (uintptr_t)each->data % LINE & -16;
    return 0;
}

/* Makes room for the rows from `start` up to `stop`, and gives the new shift. */
TS_SLIGHT int64_t slide(const tiling *plan, const grid *own, int64_t band, int64_t shift, int64_t start,
                     int64_t stop) {
    if (stop - shift <= (band + 1) * own->capacity) return shift;
    int64_t oldest = start - own->touched.bottom, bytes = own->row_bytes;
    int64_t further = smaller(oldest - (band * own->capacity + own->touched.top),
                              shift_at_seam(plan, own, band + 1));
    memmove(own->data + (oldest - further) * bytes, own->data + (oldest - shift) * bytes,
            own->touched.bottom * bytes);
    return further;
}

/* ---- Running ---- */

/* Runs a stage from one of its own rows up to another. Each chunk of a reduction is a block. */
static void run_rows(const queued_stage *queued, const void *arguments, int64_t start, int64_t stop) {
    const ts_stage *stage = &queued->stage;
    int64_t each = stage->trip_count / stage->rows, chunk = queued->chunk;
    if (!stage->reduces) return stage->kernel(arguments, start * each, stop * each, 0);
    for (; start < stop; start += chunk)
        stage->kernel(arguments, start * each, smaller(start + chunk, stop) * each, start / chunk);
}

/* The first of a stage's own rows at a position or beyond, or the start of its chunk. */
static int64_t cut_at(const queued_stage *queued, int64_t position) {
    int64_t row = larger(position - queued->stage.first, 0), step = queued->stage.step;
    if (step > 1) row = (row + step - 1) / step;
    if (row >= queued->stage.rows) return queued->stage.rows;
    return queued->chunk == 1 ? row : row - row % queued->chunk;
}

/* Runs a stage between two positions, with its promised arrays at these shifts. */
static void run_between(const tiling *plan, const queued_stage *queued, const int64_t *shifts,
                        int64_t from, int64_t to) {
    const ts_stage *stage = &queued->stage;
    int64_t start = cut_at(queued, from), stop = cut_at(queued, to);
    if (start >= stop) return;
    _Alignas(16) char arguments[stage->argument_bytes];
    memcpy(arguments, stage->arguments, sizeof arguments);
    for (int k = 0; k < stage->access_count; k++) {
        if (stage->accesses[k].pointer < 0) continue;
        const grid *own = &plan->grids[queued->grids[k]];
        char *data = own->data - shifts[queued->grids[k]] * own->row_bytes;
        memcpy(arguments + stage->accesses[k].pointer, &data, sizeof data);
    }
    run_rows(queued, arguments, start, stop);
}

TS_SLIGHT void shifts_at_seam(const tiling *plan, int64_t seam, int64_t *shifts) {
    for (int k = 0; k < plan->grid_count; k++) shifts[k] = shift_at_seam(plan, &plan->grids[k], seam);
}

TS_SLIGHT void run_bands(const void *given, int64_t band, int64_t end, int64_t block) {
    const tiling *plan = given;
    for (int64_t shifts[MOST_GRIDS]; band < end; band++) {
        int64_t top = band_start(plan, band), bottom = band_start(plan, band + 1);
        shifts_at_seam(plan, band, shifts);
        for (int64_t start = top, stop; start < bottom; start = stop) {
            stop = smaller(start + plan->strip, bottom);
            for (int k = 0; k < plan->grid_count; k++)
                if (plan->grids[k].capacity)
                    shifts[k] = slide(plan, &plan->grids[k], band, shifts[k], start, stop);
            for (const queued_stage *each = plan->stages; each < plan->stages + plan->count; each++)
                run_between(plan, each, shifts, larger(start - each->left.bottom, top + each->left.top),
                            stop - each->left.bottom);
        }
    }
}

TS_SLIGHT void run_seams(const void *given, int64_t seam, int64_t end, int64_t block) {
    const tiling *plan = given;
    for (int64_t before[MOST_GRIDS], after[MOST_GRIDS]; seam < end; seam++) {
        int64_t above = seam ? seam : plan->bands;
        int64_t bottom = band_start(plan, above), top = band_start(plan, seam);
        shifts_at_seam(plan, above, before);
        shifts_at_seam(plan, seam, after);
        for (const queued_stage *each = plan->stages; each < plan->stages + plan->count; each++) {
            if (!seam) run_between(plan, each, before, bottom - each->left.bottom, bottom);
            run_between(plan, each, after, seam ? top - each->left.bottom : 0, top + each->left.top);
        }
    }
}

/* No signal is let in between the bands and the seams, unless the work is too long to wait for. */
TS_SLIGHT ts_status run_tiling(ts_call *call, tiling *plan) {
    ts_status status = TS_DONE;
    for (grid *own = plan->grids; own < plan->grids + plan->grid_count; own++) {
        if (!own->promise) continue;
        own->capacity = window_rows(plan, own);
        int64_t rows = plan->bands * own->capacity ?: own->rows;
        if (!(own->windows = allocate(call, rows * own->row_bytes + LINE))) status = TS_NO_MEMORY;
        else own->data = (char *)TS_MEMORY(own->windows) + place_in_line(plan, own);
    }
    bool is_brief = plan->work <= (uint64_t)UNINTERRUPTED_WORK * ((ts_heap *)call)->threads;
    uint64_t work = is_brief ? smaller(plan->work, LONG_WORK) : plan->work;
    uint64_t seam_work = 1 + work / plan->ring * plan->seam * plan->bands / 2;
    if (!status && (run(call, run_bands, plan, plan->bands, work, 1) < 0 ||
                    run(call, run_seams, plan, plan->bands, seam_work, 1) < 0))
        status = TS_RAISED;
    for (grid *own = plan->grids; own < plan->grids + plan->grid_count; own++)
        if (own->windows) discard((ts_heap *)call, own->windows);
    return status;
}
