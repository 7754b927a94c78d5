/* Runs a kernel's blocks on a pool of threads. Include memory.c first.

   How work is cut depends on its size alone, so no result depends on the number of threads. The
   caller takes blocks too and waits only for those taken, never for a sleeping thread. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

enum {
    BLOCK_WORK = 1 << 16, /* In additions. Less than two blocks of this stay on one thread. */
    SPIN_NANOSECONDS = 500000,
};

static struct {
    ts_kernel *kernel; /* These may be read only while holding a block. */
    const void *arguments;
    int64_t trip_count, grain;
    _Alignas(64) atomic_int round, blocks, threads;
    _Alignas(64) atomic_int unfinished;
    struct { _Alignas(64) atomic_bool is_open; } block[TS_MAX_BLOCKS];
    _Alignas(64) atomic_int sleepers;
    atomic_bool busy;
    int workers;
    pthread_mutex_t lock;
    pthread_cond_t wake;
} pool;

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void run_block(ts_kernel *kernel, const void *arguments, int64_t trip_count, int64_t grain,
                      int64_t block, int64_t blocks) {
    if (blocks == 1) {
        kernel(arguments, 0, trip_count, 0);
        return;
    }
    int64_t grains = trip_count / grain, start = grains * block / blocks * grain;
    int64_t stop = block + 1 == blocks ? trip_count : grains * (block + 1) / blocks * grain;
    kernel(arguments, start, stop, block);
}

/* Work stealing. A thread starts with its own share, which is in its cache from the last kernel,
   and then takes what is left of the others' shares from their far ends. */
static void take_blocks(int thread) {
    int blocks = pool.blocks, threads = pool.threads, done = 0;
    if (thread >= threads) return;
    int first = blocks * thread / threads, own = blocks * (thread + 1) / threads - first;
    for (int k = 0; k < blocks; k++) {
        int block = (k < own ? first + k : first + blocks - 1 - (k - own)) % blocks;
        atomic_bool *is_open = &pool.block[block].is_open;
        if (!*is_open || !atomic_exchange(is_open, false)) continue;
        run_block(pool.kernel, pool.arguments, pool.trip_count, pool.grain, block, pool.blocks);
        done++;
    }
    if (done) pool.unfinished -= done;
}

/* Spins, then yields, since BLAS may want this core, and at last sleeps. */
static void await_round(int seen) {
    for (int64_t since = nanoseconds(), waited = 0; waited < SPIN_NANOSECONDS;) {
        for (int k = 0; k < 64; k++, relax())
            if (pool.round != seen) return;
        if ((waited = nanoseconds() - since) > SPIN_NANOSECONDS / 16) sched_yield();
    }
    pthread_mutex_lock(&pool.lock);
    pool.sleepers++;
    while (pool.round == seen) pthread_cond_wait(&pool.wake, &pool.lock);
    pool.sleepers--;
    pthread_mutex_unlock(&pool.lock);
}

static void *work(void *thread) {
    for (;;) {
        int seen = pool.round;
        take_blocks((int)(intptr_t)thread);
        await_round(seen);
    }
    return NULL;
}

/* Also after a fork, which leaves the child with no workers and perhaps a held lock. */
static void reset_pool(void) {
    memset(&pool, 0, sizeof pool);
    pthread_mutex_init(&pool.lock, NULL);
    pthread_cond_init(&pool.wake, NULL);
}

__attribute__((constructor)) static void open_pool(void) {
    reset_pool();
    pthread_atfork(NULL, NULL, reset_pool);
}

static bool start_thread(pthread_t *thread, void *(*function)(void *), void *argument) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before); /* Signals are for the caller's threads. */
    pthread_attr_t attributes;
    size_t stack;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &stack);
    if (stack < 1 << 20) pthread_attr_setstacksize(&attributes, 1 << 20); /* Tiles lie on it. */
    bool started = !pthread_create(thread, &attributes, function, argument);
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static void start_workers(int workers) {
    for (pthread_t thread; pool.workers < workers; pool.workers++) {
        if (!start_thread(&thread, work, (void *)(intptr_t)(pool.workers + 1))) break;
        pthread_detach(thread);
    }
}

/* If there is a `meanwhile`, it is called during a long wait for the last blocks. */
static void run_on_pool(ts_kernel *kernel, const void *arguments, int64_t trip_count, int64_t grain,
                        int blocks, int threads, void (*meanwhile)(const void *arguments)) {
    if (threads > blocks) threads = blocks;
    if (pool.workers < threads - 1) start_workers(threads - 1);
    pool.kernel = kernel, pool.arguments = arguments;
    pool.trip_count = trip_count, pool.grain = grain;
    pool.blocks = pool.unfinished = blocks;
    pool.threads = threads;
    for (int block = 0; block < blocks; block++)
        atomic_store_explicit(&pool.block[block].is_open, true, memory_order_release);
    pool.round++;
    if (pool.sleepers) {
        pthread_mutex_lock(&pool.lock);
        pthread_cond_broadcast(&pool.wake);
        pthread_mutex_unlock(&pool.lock);
    }
    take_blocks(0);
    for (int64_t spins = 0; pool.unfinished; spins++)
        if (spins < 4096) relax();
        else if (sched_yield(), meanwhile) meanwhile(arguments);
}

#include "long_kernels.c"

static int64_t run(ts_call *call, ts_kernel *kernel, const void *arguments, int64_t trip_count,
                   uint64_t work, int64_t grain) {
    ts_heap *heap = (ts_heap *)call;
    if (!work) return 0;
    if (work >> 40) work = INT64_C(1) << 40;
    if ((call->ticks -= work) < 0 && call->poll(call)) return -1;
    int64_t blocks = 1, most = TS_MAX_BLOCKS;
    if (grain < 0) most = -grain < heap->threads ? -grain : heap->threads, grain = 1;
    while (grain && blocks < TS_MAX_BLOCKS && 2 * blocks <= most && 2 * blocks * grain <= trip_count &&
           (uint64_t)(blocks < 4 ? 2 * blocks : blocks * blocks) * BLOCK_WORK <= work)
        blocks *= 2;
    bool has_pool = blocks > 1 && heap->threads > 1 && !atomic_exchange(&pool.busy, true);
    int threads = !has_pool ? 1 : heap->threads < blocks ? heap->threads : blocks;
    ts_status status = TS_MISS;
    if (work > (uint64_t)LONG_WORK * threads && call->has_signals)
        status = run_long_kernel(call, kernel, arguments, trip_count, grain, blocks, threads);
    if (status == TS_MISS && has_pool)
        run_on_pool(kernel, arguments, trip_count, grain, blocks, threads, NULL);
    else if (status == TS_MISS)
        for (int64_t block = 0; block < blocks; block++)
            run_block(kernel, arguments, trip_count, grain, block, blocks);
    if (has_pool) {
        heap->fills_threads |= blocks > 2 * heap->threads;
        pool.busy = false;
    }
    return status == TS_RAISED ? -1 : blocks;
}
