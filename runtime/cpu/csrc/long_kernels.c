/* Lets signals in during a kernel that is too long to wait for. threads.c includes this.

   A kernel has no polls in it, which would slow its loops. So threads are started just for this
   kernel, while the caller polls. They can be cancelled at any instruction, because a kernel only
   computes: it takes no lock and allocates nothing. */

enum {
    LONG_WORK = 1 << 27, /* For each thread. Starting a thread is nothing beside this. */
    WAIT_NANOSECONDS = 20000000,
    GRACE_NANOSECONDS = 200000000,
};

typedef struct {
    ts_kernel *kernel;
    const void *arguments;
    int64_t trip_count, grain;
    int blocks;
    atomic_int next, finished;
    pthread_mutex_t lock;
    pthread_cond_t all_finished;
} long_kernel;

static void *take_long_blocks(void *given) {
    long_kernel *job = given;
    for (int block, before; (block = job->next++) < job->blocks; job->finished++) {
        pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &before);
        run_block(job->kernel, job->arguments, job->trip_count, job->grain, block, job->blocks);
        pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &before);
    }
    pthread_mutex_lock(&job->lock);
    pthread_cond_signal(&job->all_finished);
    pthread_mutex_unlock(&job->lock);
    return NULL;
}

/* Waits for a short while, and tells whether the kernel is finished. */
static bool await_long_kernel(long_kernel *job) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += WAIT_NANOSECONDS;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    pthread_mutex_lock(&job->lock);
    if (job->finished < job->blocks) pthread_cond_timedwait(&job->all_finished, &job->lock, &until);
    pthread_mutex_unlock(&job->lock);
    return job->finished == job->blocks;
}

/* Gives TS_MISS, with nothing done, if no thread can be started. */
static ts_status run_long_kernel(ts_call *call, ts_kernel *kernel, const void *arguments,
                                 int64_t trip_count, int64_t grain, int blocks, int threads) {
    long_kernel job = {kernel, arguments, trip_count, grain, blocks, 0, 0,
                       PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    pthread_t thread[TS_MAX_BLOCKS];
    int started = 0;
    int64_t since = nanoseconds();
    while (started < threads && start_thread(&thread[started], take_long_blocks, &job)) started++;
    ts_status status = started ? TS_DONE : TS_MISS;
    while (!status && !await_long_kernel(&job))
        if (call->poll(call)) status = TS_RAISED;
    /* A kernel that is nearly finished may finish, so that its arrays are not left half written. */
    int finished = job.finished;
    if ((nanoseconds() - since) * (blocks - finished) > (int64_t)GRACE_NANOSECONDS * finished) {
        job.next = blocks;
        for (int k = 0; k < started; k++) pthread_cancel(thread[k]);
    }
    for (int k = 0; k < started; k++) pthread_join(thread[k], NULL);
    return status;
}
