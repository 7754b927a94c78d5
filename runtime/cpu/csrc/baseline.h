/* For an entry function that is compiled without optimisation. baseline.py prints such a function,
   in pieces. TS_FIRST_UNIT marks the one unit that has its beginning. */
#include <time.h>

#ifdef __clang__
#define TS_UNOPTIMISED __attribute__((optnone, noinline))
#else
#define TS_UNOPTIMISED __attribute__((optimize("O0", "wrapv"), noinline))
#endif

/* What the baseline has cost so far. promotion.py mirrors it. Threads may lose each other's counts. */
typedef struct { int64_t work, limit, nanoseconds, calls; } ts_costs;
extern __attribute__((visibility("hidden"))) ts_costs ts_meter;

/* These are the shorter forms, which are quicker to compile. */
#undef TS_UNLIKELY
#define TS_UNLIKELY(test) (test)
#undef TS_ROUNDED
#define TS_ROUNDED(product) (product)
#undef TS_RUN
#define TS_RUN(call, kernel, trip_count, work, grain, ...) \
    (call)->run(call, kernel, &(kernel##_arguments){__VA_ARGS__}, trip_count, work, grain)

#define ts_min(a, b) ({ register int64_t ts_a = (a), ts_b = (b); ts_a < ts_b ? ts_a : ts_b; })
#define ts_max(a, b) ({ register int64_t ts_a = (a), ts_b = (b); ts_a > ts_b ? ts_a : ts_b; })

#ifdef TS_DRAWS_H
#define ts_borrow(call, object, index, family, count) \
    (ts_meter.work += (count), ts_borrow(call, object, index, family, count))
#endif

/* A piece of the function gives TS_GOES_ON unless the call has ended. */
#define TS_GOES_ON ((ts_status)(TS_EXITED + 1))
#define TS_PIECE(name)                                                   \
    TS_UNOPTIMISED __attribute__((visibility("hidden"))) ts_status name( \
        register ts_call *call, const ts_slot *inputs, register ts_frame *frame)
#define TS_CALL_PIECE(name) \
    if ((frame->status = name(call, inputs, frame)) != TS_GOES_ON) return frame->status

/* Polls if that is due, and may let an optimised function take over at safepoint number `point`.
   True means that the call has ended, with the status that `frame` begins with. */
static __attribute__((noinline, unused)) bool ts_safepoint(ts_call *call, int point, int64_t ticks, void *frame) {
    ts_status *status = frame;
    ts_entry *optimised = 0;
    if ((call->ticks -= ticks) < 0 && (*status = call->poll(call))) return true;
    if (ts_meter.work > ts_meter.limit && (*status = call->promote(call, point, &optimised))) return true;
    if (optimised) *status = optimised(call, frame);
    return optimised;
}

#ifdef TS_FIRST_UNIT
ts_costs ts_meter, *const ts_meter_address = &ts_meter;

static int64_t ts_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static ts_entry ts_baseline;

ts_status ts_program(ts_call *call, const ts_slot *inputs) {
    ts_entry *optimised = 0;
    ts_status status = call->promote(call, 0, &optimised);
    if (status || optimised) return status ? status : optimised(call, inputs);
    int64_t start = ts_now();
    status = ts_baseline(call, inputs);
    ts_meter.nanoseconds += ts_now() - start;
    return status;
}
#endif
