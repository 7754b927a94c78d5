/* Runs the independent iterations of a loop on the pool's threads. Include threads.c first.

   The program does not show how long an iteration takes, so the first few are timed. The rest run
   speculatively: if one fails, the saved arrays are restored, and the loop goes on in order. */

enum {
    SAMPLE_NANOSECONDS = 2000,
    SHARED_NANOSECONDS = 40000, /* The least work that is worth threads. */
    WORKER_TICKS = 1 << 18,
};

typedef struct {
    ts_call *caller;
    pthread_t thread; /* The caller's, which alone may poll it. */
    const ts_loop *loop;
    int64_t first;
    atomic_int status;
    atomic_bool interrupted;
} parallel_loop;

typedef struct {
    ts_heap heap; /* First, so that a `ts_call *` can be cast to this. */
    parallel_loop *shared;
} worker_call;

static void watch_signals(const void *given) {
    parallel_loop *shared = (parallel_loop *)given;
    if (!pthread_equal(pthread_self(), shared->thread) || shared->interrupted) return;
    if (shared->caller->poll(shared->caller)) shared->interrupted = true, shared->status = TS_RAISED;
}

static ts_status worker_poll(ts_call *call) {
    parallel_loop *shared = ((worker_call *)call)->shared;
    call->ticks = WORKER_TICKS;
    watch_signals(shared);
    return shared->status;
}

static ts_status worker_call_host(ts_call *call, int site, const ts_slot *from, ts_slot *to) {
    return TS_RAISED; /* A check has failed. The serial rerun raises its error. */
}

static void run_iterations(const void *given, int64_t start, int64_t stop, int64_t block) {
    parallel_loop *shared = (parallel_loop *)given;
    if (shared->status) return;
    worker_call worker = {.shared = shared};
    ts_call *call = &worker.heap.call;
    open_heap(&worker.heap);
    call->has_signals = shared->caller->has_signals, call->inputs = shared->caller->inputs;
    call->routines = shared->caller->routines;
    call->is_worker = true;
    call->ticks = 0, call->run = run, call->call_host = worker_call_host, call->poll = worker_poll;
    const ts_loop *loop = shared->loop;
    int status = loop->body(call, loop->captured, shared->first + start, shared->first + stop);
    if (status) atomic_compare_exchange_strong(&shared->status, &(int){TS_DONE}, status);
    discard_all(&worker.heap);
    trim(&worker.heap, 0);
}

static void move_saved(const ts_loop *loop, char *copy, bool back) {
    for (const ts_span *span = loop->saved; span < loop->saved + loop->saved_count; span++) {
        memcpy(back ? span->data : copy, back ? copy : span->data, span->bytes);
        copy += span->bytes;
    }
}

/* Gives TS_MISS if the iterations from `first` on are still to be run. */
static ts_status run_in_parallel(ts_heap *heap, const ts_loop *loop, int64_t first, int64_t bytes) {
    ts_buffer *copy = allocate(&heap->call, bytes);
    if (!copy) return TS_MISS;
    ts_status status = TS_MISS;
    if (!atomic_exchange(&pool.busy, true)) {
        parallel_loop shared = {&heap->call, pthread_self(), loop, first};
        int64_t left = loop->count - first, blocks = left < TS_MAX_BLOCKS ? left : TS_MAX_BLOCKS;
        move_saved(loop, TS_MEMORY(copy), false);
        run_on_pool(run_iterations, &shared, left, 1, blocks, heap->threads, watch_signals);
        pool.busy = false;
        if (shared.status) move_saved(loop, TS_MEMORY(copy), true);
        bool goes_on = shared.status && loop->can_rerun;
        status = shared.interrupted ? TS_RAISED : goes_on ? TS_MISS : shared.status;
    }
    release(&heap->call, copy);
    return status;
}

/* Times growing batches of iterations, and runs the rest in parallel if that pays for the copy. A
   loop that proves far too short sets `untimed` to the iterations that run without the clock. */
static ts_status parallel_for(ts_call *call, const ts_loop *loop, int64_t *untimed) {
    ts_heap *heap = (ts_heap *)call;
    int64_t count = loop->count, done = 0, taken = 0, bytes = 0;
    if (loop->is_long) {
        ts_status status = heap->threads > 1 && count > 1 ? run_in_parallel(heap, loop, 0, 0) : TS_MISS;
        return status == TS_MISS ? loop->body(call, loop->captured, 0, count) : status;
    }
    if (heap->threads < 2 || count < 3 || count >> 56 || (*untimed -= count) >= 0)
        return loop->body(call, loop->captured, 0, count);
    heap->fills_threads = false;
    for (int64_t since = nanoseconds(); done < count && taken < SAMPLE_NANOSECONDS;) {
        int64_t stop = 4 * done + 1 < count ? 4 * done + 1 : count;
        ts_status status = loop->body(call, loop->captured, done, stop);
        if (status) return status;
        done = stop, taken = nanoseconds() - since;
    }
    for (int k = 0; k < loop->saved_count; k++) bytes += loop->saved[k].bytes;
    double each = (taken + 1.0) / done, worth = SHARED_NANOSECONDS + bytes;
    *untimed = 8 * each * count < worth ? worth / each / 2 : 0;
    bool pays = each * (count - done) >= worth && !heap->fills_threads;
    ts_status status = pays ? run_in_parallel(heap, loop, done, bytes) : TS_MISS;
    return status == TS_MISS ? loop->body(call, loop->captured, done, count) : status;
}
