/* The undo log of a loop that runs in lanes: what its stores have overwritten in this strip. */
#ifndef TS_UNDO_H
#define TS_UNDO_H

#include "runtime.h"

enum { TS_FEWEST_UNDOS = 1 << 11, TS_MOST_UNDOS = 1 << 17 };

typedef struct { void *element; uint64_t old; int64_t bytes; } ts_undo;
typedef struct { ts_buffer *buffer; int64_t count, room; } ts_undo_log;

#define TS_UNDOS(log) ((ts_undo *)TS_MEMORY((log).buffer))

/* Logs are passed by value, so that they can stay in registers. */
static __attribute__((noinline)) ts_undo_log ts_longer_log(ts_call *call, ts_undo_log log, int64_t more) {
    int64_t room = 2 * log.room + more + TS_FEWEST_UNDOS;
    ts_buffer *buffer = room <= TS_MOST_UNDOS ? call->allocate(call, room * sizeof(ts_undo)) : 0;
    if (!buffer) return log;
    if (log.buffer) {
        __builtin_memcpy(TS_MEMORY(buffer), TS_UNDOS(log), log.count * sizeof(ts_undo));
        call->release(call, log.buffer);
    }
    return (ts_undo_log){buffer, log.count, room};
}

/* Makes room for `more` entries, or gives false. */
#define TS_RESERVE_UNDOS(call, log, more) \
    (log.count + more <= log.room || (log = ts_longer_log(call, log, more), log.count + more <= log.room))

#define TS_LOG_UNDO(log, place) ({                          \
    ts_undo *entry = TS_UNDOS(log) + log.count++;           \
    entry->element = &(place), entry->bytes = sizeof(place); \
    __builtin_memcpy(&entry->old, &(place), sizeof(place)); \
})

/* Undoes the stores that are still in the log, the latest first, and frees it. */
static __attribute__((noinline)) void ts_undo_and_free(ts_call *call, ts_undo_log log) {
    for (int64_t k = log.count - 1; k >= 0; k--)
        __builtin_memcpy(TS_UNDOS(log)[k].element, &TS_UNDOS(log)[k].old, TS_UNDOS(log)[k].bytes);
    if (log.buffer) call->release(call, log.buffer);
}

#endif
