/* Calls a program with no Python: the caller's arrays are borrowed, and results are copied out. */
#include "memory.c"
#include "threads.c"
#include "parallel_for.c"
#include "sweeps.c"

#ifndef TOSTATIC_THREADS
#define TOSTATIC_THREADS 1
#endif

typedef struct {
    ts_heap heap; /* First, so that a `ts_call *` can be cast to this. */
    void *result;
    const char *error;
} export_call;

static ts_entry ts_program;
static ts_status export_call_host(ts_call *call, int site, const ts_slot *from, ts_slot *to);

static ts_status export_poll(ts_call *call) {
    call->ticks = INT64_MAX / 2;
    return TS_DONE;
}

static void export_begin(export_call *call, void *result) {
    memset(call, 0, sizeof *call);
    open_heap(&call->heap);
    call->heap.threads = TOSTATIC_THREADS;
    call->heap.call.run = run;
    call->heap.call.parallel_for = parallel_for;
    open_sweeps(&call->heap.call);
    call->heap.call.call_host = export_call_host;
    call->heap.call.poll = export_poll;
    call->result = result;
}

static ts_status export_run(export_call *call, const ts_slot *inputs) {
    ts_status status = ts_program(&call->heap.call, inputs);
    discard_all(&call->heap);
    trim(&call->heap, 0);
    return status;
}

/* The bytes of a dense array; negative if a length is out of range. */
static inline int64_t export_bytes(const int64_t *shape, int ndim, int64_t bytes) {
    for (int axis = 0; axis < ndim; axis++) {
        if ((uint64_t)shape[axis] >> 48) return -1;
        bytes = ts_times(bytes, shape[axis]);
    }
    return bytes;
}

static inline bool export_apart(const void *a, int64_t a_bytes, const void *b, int64_t b_bytes) {
    return !a_bytes || !b_bytes || (uintptr_t)a + a_bytes <= (uintptr_t)b ||
           (uintptr_t)b + b_bytes <= (uintptr_t)a;
}

/* A copy in C order, for `free`; null if memory has run out. */
static inline void *export_copy(const ts_slot *array, int ndim, int64_t itemsize, int64_t *shape) {
    for (int axis = 0; axis < ndim; axis++) shape[axis] = array[TS_SHAPE + axis].i;
    int64_t bytes = export_bytes(shape, ndim, itemsize);
    char *copy = malloc(bytes ? bytes : 1);
    if (copy && !ndim) memcpy(copy, array[TS_DATA].p, itemsize);
    else if (copy && bytes)
        copy_out(copy, array[TS_DATA].p, array + TS_SHAPE, array + TS_SHAPE + ndim, ndim, itemsize);
    return copy;
}
