/* The queue of a sweep's stages, which run together when it is drained. Include threads.c first.

   A drain is legal at any time, and is the same as running each stage in turn. Until then, buffers
   that the program releases are only retired, as a stage may still use them. */
#include "bands.c"

enum { QUEUE_BYTES = 48 << 10, FEWEST_CHUNKS = 8 };

typedef struct ts_queue {
    tiling plan;
    queued_stage stages[MOST_STAGES];
    int64_t used;
    uint64_t work;
    _Alignas(16) char copies[QUEUE_BYTES]; /* Of each stage's arguments and accesses. */
} ts_queue;

TS_SLIGHT void run_chunks(const void *given, int64_t start, int64_t stop, int64_t block) {
    const queued_stage *queued = given;
    run_rows(queued, queued->stage.arguments, start * queued->chunk,
             smaller(stop * queued->chunk, queued->stage.rows));
}

TS_SLIGHT int64_t chunks_in(const queued_stage *queued) {
    return (queued->stage.rows + queued->chunk - 1) / queued->chunk;
}

/* Runs one stage over all its rows, for which the arrays that it was promised need memory. */
TS_SLIGHT ts_status run_alone(ts_call *call, queued_stage *queued) {
    const ts_stage *stage = &queued->stage;
    for (int k = 0; k < stage->access_count; k++) {
        ts_buffer *promise = promise_of(&stage->accesses[k]);
        if (!promise) continue;
        if (!promise->storage && !(promise->storage = allocate(call, promise->length))) return TS_NO_MEMORY;
        void *data = TS_MEMORY(promise->storage);
        memcpy((char *)stage->arguments + stage->accesses[k].pointer, &data, sizeof data);
    }
    int64_t blocks = stage->reduces
                         ? run(call, run_chunks, queued, chunks_in(queued), stage->work, 1)
                         : run(call, stage->kernel, stage->arguments, stage->trip_count, stage->work, stage->grain);
    return blocks < 0 ? TS_RAISED : TS_DONE;
}

TS_SLIGHT ts_status drain(ts_call *call) {
    ts_heap *heap = (ts_heap *)call;
    ts_queue *queue = heap->queue;
    int count = call->deferred;
    if (!count) return TS_DONE;
    int64_t ticks = call->ticks;
    ts_status status = TS_DONE;
    ts_buffer *retired = heap->retired; /* A signal's handler may have others released meanwhile. */
    heap->retired = NULL;
    call->deferred = queue->used = queue->work = 0;
    call->ticks = INT64_MAX / 2; /* A signal's handler should see all the stages done. */
    for (int done = 0; !status && done < count;) {
        queued_stage *next = &queue->stages[done];
        bool is_tiled = plan_tiling(&queue->plan, next, count - done, !heap->promises, heap->threads);
        status = is_tiled ? run_tiling(call, &queue->plan) : run_alone(call, next);
        done += queue->plan.count;
    }
    call->ticks = ticks;
    heap->retired = retired;
    discard_retired(heap);
    return status;
}

TS_SLIGHT bool is_nearly_full(const ts_heap *heap) {
    const ts_queue *queue = heap->queue;
    return heap->call.deferred >= MOST_STAGES * 2 / 3 || queue->used >= QUEUE_BYTES * 2 / 3 ||
           queue->work >= (uint64_t)UNINTERRUPTED_WORK * heap->threads;
}

/* Notes that no promised array is live, if that is so. It is the best time for a drain. */
TS_SLIGHT ts_status between_lives(ts_heap *heap) {
    if (heap->promises) return TS_DONE;
    heap->may_begin = true;
    return heap->call.deferred && is_nearly_full(heap) ? drain(&heap->call) : TS_DONE;
}

TS_SLIGHT void *copy_to(ts_queue *queue, const void *from, int64_t bytes) {
    void *copy = memcpy(queue->copies + queue->used, from, bytes);
    queue->used += (bytes + 15) & -16;
    return copy;
}

/* A reduction is cut by its size alone, so that its rounding does not depend on how it is run. */
TS_SLIGHT int64_t chunk_rows(const ts_stage *stage) {
    if (!stage->reduces) return stage->row_grain;
    int64_t chunks = smaller(stage->work / stage->least_work * FEWEST_CHUNKS, TS_MAX_BLOCKS) ?: 1;
    return ((stage->rows - 1) / (chunks * stage->row_grain) + 1) * stage->row_grain;
}

TS_SLIGHT int64_t defer(ts_call *call, const ts_stage *given) {
    ts_heap *heap = (ts_heap *)call;
    if (!given->work) return 0;
    uint64_t work = given->work >> 40 ? INT64_C(1) << 40 : given->work;
    if (!heap->queue) {
        ts_buffer *buffer = allocate(call, sizeof(ts_queue));
        if (!buffer) return -TS_NO_MEMORY;
        heap->queue = TS_MEMORY(buffer);
        heap->queue->used = heap->queue->work = 0;
    }
    ts_queue *queue = heap->queue;
    int64_t access_bytes = given->access_count * sizeof(ts_access);
    bool is_full = call->deferred == MOST_STAGES ||
                   queue->used + given->argument_bytes + access_bytes + 32 > QUEUE_BYTES;
    ts_status status = is_full ? drain(call) : between_lives(heap);
    if (!status && (call->ticks -= work) < 0 && !call->deferred) status = call->poll(call);
    if (status) return -(int64_t)status;
    queued_stage *queued = &queue->stages[call->deferred++];
    queued->stage = *given;
    queued->stage.work = work;
    queued->stage.arguments = copy_to(queue, given->arguments, given->argument_bytes);
    queued->stage.accesses = copy_to(queue, given->accesses, access_bytes);
    queued->chunk = chunk_rows(given);
    queued->may_begin = heap->may_begin;
    heap->may_begin = false;
    queue->work += work;
    return chunks_in(queued);
}

/* Whether the queue knows of every access to the buffer, and so can order further ones after those.
   A sweep describes either all the accesses to a buffer or none. */
TS_SLIGHT bool is_described(const ts_heap *heap, ts_buffer *buffer) {
    for (int k = heap->call.deferred; k--;) {
        const ts_stage *stage = &heap->queue->stages[k].stage;
        for (int j = 0; j < stage->access_count; j++)
            if (stage->accesses[j].data == TS_MEMORY(buffer)) return true;
    }
    return false;
}

/* So the steps of `u = step(u)` alternate between two buffers, as they would with no queue. */
TS_SLIGHT ts_buffer *reuse_retired(ts_heap *heap, int64_t bytes, int64_t rows, bool is_promise) {
    for (ts_buffer **link = &heap->retired, *buffer; (buffer = *link); link = &buffer->next_retired) {
        bool is_alike = buffer->is_reserved && buffer->length == bytes && buffer->width == rows;
        if (!is_alike || buffer->is_promise != is_promise || buffer->owner || !is_described(heap, buffer)) continue;
        *link = buffer->next_retired;
        buffer->references = 1;
        return buffer;
    }
    return NULL;
}

TS_SLIGHT __attribute__((noinline)) ts_buffer *reserve_for_queue(ts_call *call, int64_t bytes, int64_t rows, int64_t least_promised) {
    ts_heap *heap = (ts_heap *)call;
    bool is_promise = least_promised && bytes >= least_promised && !((uint64_t)bytes >> 56);
    ts_status *status = &call->failure;
    if ((*status = between_lives(heap))) return NULL;
    ts_buffer *buffer = reuse_retired(heap, bytes, rows, is_promise);
    /* Retired memory is given back before more is taken, so the peak is no higher for the queue. */
    bool is_withheld = false;
    for (ts_buffer *each = heap->retired; !buffer && each; each = each->next_retired)
        is_withheld |= !each->is_promise && class_bytes(each->size_class) > bytes / 2;
    if (is_withheld && !is_promise && !heap->promises && (*status = drain(call))) return NULL;
    if (!buffer && !(buffer = allocate(call, is_promise ? 0 : bytes))) {
        *status = drain(call) ?: TS_NO_MEMORY;
        return NULL;
    }
    buffer->is_reserved = true, buffer->is_promise = is_promise;
    buffer->length = bytes, buffer->width = rows;
    heap->promises += is_promise;
    return buffer;
}

/* The stages of a small sweep are never queued, and its arrays should cost no more than others. */
static ts_buffer *reserve(ts_call *call, int64_t bytes, int64_t rows, int64_t least_promised) {
    ts_heap *heap = (ts_heap *)call;
    bool is_plain = !call->deferred && (!least_promised || bytes < least_promised);
    ts_buffer *buffer = is_plain ? allocate(call, bytes) : NULL;
    if (!buffer) return reserve_for_queue(call, bytes, rows, least_promised);
    heap->may_begin |= !heap->promises;
    buffer->is_reserved = true, buffer->length = bytes, buffer->width = rows;
    return buffer;
}

static void open_sweeps(ts_call *call) { call->reserve = reserve, call->defer = defer, call->drain = drain; }
