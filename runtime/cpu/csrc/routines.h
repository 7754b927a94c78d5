/* Calls the routines of NumPy and SciPy by pointer. emit/library_calls.py prints the calls. */
#ifndef TS_ROUTINES_H
#define TS_ROUTINES_H

#include <errno.h>
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"
#include "small_matrices.h"

/* How an inner loop reports a failure, besides leaving ENOMEM in `errno`. */
typedef enum { TS_NEVER_FAILS, TS_SETS_INVALID, TS_SETS_PYTHON_ERROR } ts_failure;

enum {
    TS_MOST_ARGUMENTS = 16,
    TS_MOST_CORE_AXES = 5,
    TS_UNINTERRUPTED_WORK = 1 << 26, /* `run` may cancel a longer kernel, but this is foreign code. */
};

/* An inner loop, applied over some outer axes. The last of those is the loop's own. */
typedef struct {
    ts_routine loop;
    int arguments, outer_axes, core_axes;
    char **data;       /* The first element of each argument. */
    intptr_t *lengths; /* Of the outer axes, and then of the core axes. */
    intptr_t *strides; /* For each outer axis, one for each argument; then those of the core axes. */
    ts_failure failure;
    int grain;   /* Threads may share the outermost axis, in multiples of this; or 0. */
    double work; /* For one point of the outer axes, in additions. */
    volatile bool has_failed;
} ts_application;

/* The length to which two broadcast, or -1. */
static inline intptr_t ts_broadcast(intptr_t a, intptr_t b) { return a == 1 ? b : b == 1 || b == a ? a : -1; }

static inline intptr_t ts_stride(intptr_t length, intptr_t bytes) { return length == 1 ? 0 : bytes; }

/* Allocates an array whose axes lie in `order`, from the slowest, and describes it in slots. */
static __attribute__((noinline, unused)) bool ts_new_array(ts_call *call, ts_slot *to, int64_t item_size,
                                                           int ndim, const intptr_t *shape, const uint8_t *order) {
    int64_t count = 1;
    for (int k = ndim - 1; k >= 0; count = ts_times(count, shape[order[k--]]))
        to[TS_SHAPE + k].i = shape[k], to[TS_SHAPE + ndim + order[k]].i = count;
    to[TS_BUFFER].p = call->allocate(call, ts_times(count, item_size));
    to[TS_DATA].p = TS_MEMORY(to[TS_BUFFER].p), to[TS_TAG].i = 0;
    return to[TS_BUFFER].p;
}

/* Runs the positions from `start` up to `stop` of one outer axis, with all the axes inside it. */
static void ts_run_axis(const ts_application *job, int axis, char **first, int64_t start, int64_t stop) {
    const intptr_t *strides = job->strides + axis * job->arguments;
    char *data[TS_MOST_ARGUMENTS];
    for (int64_t at = start; at < stop; at++) {
        for (int k = 0; k < job->arguments; k++) data[k] = first[k] + at * strides[k];
        if (axis + 1 == job->outer_axes) {
            intptr_t lengths[1 + TS_MOST_CORE_AXES] = {stop - start};
            for (int k = 1; k <= job->core_axes; k++) lengths[k] = job->lengths[axis + k];
            job->loop.function(data, lengths, strides, job->loop.context);
            return;
        }
        ts_run_axis(job, axis + 1, data, 0, job->lengths[axis + 1]);
    }
}

static void ts_run_block(const void *given, int64_t start, int64_t stop, int64_t block) {
    ts_application *job = (ts_application *)given;
    if (job->failure && fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT)) feclearexcept(FE_ALL_EXCEPT);
    errno = 0;
    ts_run_axis(job, 0, job->data, start, stop);
    if (errno == ENOMEM || (job->failure == TS_SETS_INVALID && fetestexcept(FE_INVALID))) job->has_failed = true;
}

/* Merges outer axes into the last for as long as every argument steps through them as one. */
static void ts_collapse(ts_application *job) {
    int count = job->arguments, last = job->outer_axes - 1;
    intptr_t *lengths = job->lengths, *strides = job->strides;
    for (int axis = last - 1; axis >= 0; lengths[axis--] = 1) {
        bool is_even = true;
        if (lengths[last] == 1) memcpy(strides + last * count, strides + axis * count, count * sizeof *strides);
        for (int k = 0; k < count; k++)
            is_even &= strides[axis * count + k] == strides[last * count + k] * lengths[last];
        if (!is_even && lengths[axis] > 1) break;
        lengths[last] *= lengths[axis];
    }
    for (; job->outer_axes > 1 && *job->lengths == 1; job->outer_axes--) job->lengths++, job->strides += count;
}

/* Does `work` for a job by a kernel. Gives TS_MISS if the routine has failed. Python then makes the
   call again, and raises its error. */
static inline ts_status ts_run_job(ts_call *call, ts_application *job, ts_kernel *kernel, const void *given,
                                   int64_t count, double work) {
    uint64_t counted = work < TS_UNINTERRUPTED_WORK ? 1 + work : TS_UNINTERRUPTED_WORK;
    if (counted < 4096 && (call->ticks -= counted) >= 0) kernel(given, 0, count, 0);
    else if (call->run(call, kernel, given, count, counted, job->grain) < 0) return TS_RAISED;
    if (!job->has_failed && job->failure != TS_SETS_PYTHON_ERROR) return TS_DONE;
    return call->drop_python_error(call) || job->has_failed ? TS_MISS : TS_DONE;
}

static __attribute__((noinline, unused)) ts_status ts_apply(ts_call *call, ts_application *job) {
    if (job->outer_axes > 1) ts_collapse(job);
    double work = job->work;
    for (int axis = 0; axis < job->outer_axes; axis++) work *= job->lengths[axis];
    return ts_run_job(call, job, ts_run_block, job, *job->lengths, work);
}

/* ---- Sorting, as inner loops "(n)->(n)". A last length gives the size of an item, and the context
   is the routine that sorts a contiguous row. ---- */

static void ts_copy_row(char *to, intptr_t to_step, const char *from, intptr_t from_step, intptr_t count,
                        intptr_t size) {
    if (to_step == size && from_step == size) memcpy(to, from, count * size);
    else if (size == 8) for (intptr_t k = 0; k < count; k++) memcpy(to + k * to_step, from + k * from_step, 8);
    else if (size == 4) for (intptr_t k = 0; k < count; k++) memcpy(to + k * to_step, from + k * from_step, 4);
    else for (intptr_t k = 0; k < count; k++) memcpy(to + k * to_step, from + k * from_step, size);
}

static __attribute__((unused)) void ts_sort(char **data, const intptr_t *lengths, const intptr_t *strides,
                                            void *routine) {
    int (*sort)(void *, intptr_t, void *) = (void *)((ts_routine *)routine)->function;
    intptr_t n = lengths[1], size = lengths[2];
    char *scratch = NULL;
    if (n > 1 && strides[3] != size && !(scratch = malloc(n * size))) return;
    for (intptr_t k = 0; k < lengths[0]; k++) {
        char *sorted = data[1] + k * strides[1], *row = scratch ? scratch : sorted;
        ts_copy_row(row, size, data[0] + k * strides[0], strides[2], n, size);
        if (sort(row, n, NULL)) errno = ENOMEM;
        if (scratch) ts_copy_row(sorted, strides[3], row, size, n, size);
    }
    free(scratch);
}

static __attribute__((unused)) void ts_argsort(char **data, const intptr_t *lengths, const intptr_t *strides,
                                               void *routine) {
    int (*argsort)(void *, intptr_t *, intptr_t, void *) = (void *)((ts_routine *)routine)->function;
    intptr_t n = lengths[1], size = lengths[2], *scratch = NULL;
    bool is_strided = n > 1 && (strides[2] != size || strides[3] != sizeof n);
    if (is_strided && !(scratch = malloc(n * (sizeof n + size)))) return;
    for (intptr_t k = 0; k < lengths[0]; k++) {
        char *keys = data[0] + k * strides[0], *result = data[1] + k * strides[1];
        intptr_t *order = scratch ? scratch : (intptr_t *)result;
        if (scratch) ts_copy_row((char *)(scratch + n), size, keys, strides[2], n, size);
        for (intptr_t at = 0; at < n; at++) order[at] = at;
        if (argsort(scratch ? (char *)(scratch + n) : keys, order, n, NULL)) errno = ENOMEM;
        if (scratch) ts_copy_row(result, strides[3], (char *)order, sizeof n, n, sizeof n);
    }
    free(scratch);
}

#include "special_calls.h"

#endif
