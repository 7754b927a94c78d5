/* Buffers and lists, from segregated free lists. A heap serves one call, so it takes no lock. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime.h"

/* AddressSanitizer cannot see the ends of an array inside a pooled block unless it is told. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define FENCE(block, used) \
    (ASAN_POISON_MEMORY_REGION(TS_MEMORY(block), class_bytes((block)->size_class) - TS_HEAD), \
     ASAN_UNPOISON_MEMORY_REGION(TS_MEMORY(block), used))
#else
#define FENCE(block, used)
#endif

#define TS_BRIEF static inline __attribute__((always_inline))

enum { CLASSES = 256, PAGE = 4096, HUGE_PAGE = 2 << 20, SLACK = 32 << 20, SAMPLES = 16 };
enum { LEAST_CLASS = 20, QUICK_CLASSES = 48 }; /* Those of a bare header, and of 16 KiB. */

typedef struct ts_heap {
    ts_call call; /* First, so that a call is its heap. */
    ts_buffer live; /* The head of a circular list of the buffers in use. */
    ts_buffer *spare[CLASSES]; /* Freed blocks, whose pages need not be faulted in again. */
    ts_buffer *quick[QUICK_CLASSES]; /* Small freed buffers that still count as live. */
    int64_t live_bytes, spare_bytes, peak_bytes, slack_bytes, colour;
    bool trimmed[CLASSES]; /* A block of this class was given up, and none has been wanted since. */
    int threads;
    bool fills_threads; /* A kernel has had plenty of blocks for all of them. */
    struct ts_queue *queue; /* These four are for sweeps.c. */
    ts_buffer *retired;     /* Released, but perhaps still needed by a stage in the queue. */
    int promises;           /* How many are live. */
    bool may_begin;         /* Whether there was a time with none, since the last stage was queued. */
    void (*disown)(struct ts_heap *, ts_buffer *); /* Frees a buffer that has an owner. */
} ts_heap;

/* Sizes are rounded up to one of four classes for each power of two. */
TS_BRIEF int64_t class_bytes(int64_t size_class) { return (4 + (size_class & 3)) << (size_class >> 2); }

/* The smallest class that holds a header and so many bytes. */
TS_BRIEF int64_t class_for(int64_t bytes) {
    int64_t last = bytes + TS_HEAD - 1, shift = 61 - __builtin_clzll(last);
    return 4 * shift + (last >> shift) - 3;
}

/* Frees spare blocks, the largest first, until no more than `limit` bytes of them are left. */
static void trim(ts_heap *heap, int64_t limit) {
    for (int size_class = CLASSES - 1; size_class >= 0 && heap->spare_bytes > limit; size_class--)
        for (ts_buffer *block; heap->spare_bytes > limit && (block = heap->spare[size_class]);) {
            heap->spare[size_class] = block->next;
            heap->spare_bytes -= class_bytes(size_class);
            heap->trimmed[size_class] = true;
            free(block->allocation);
        }
}

static char *aligned_up(char *at, uintptr_t alignment) { return at + (-(uintptr_t)at & (alignment - 1)); }

static ts_buffer *new_block(int64_t size_class, int64_t colour) {
    int64_t bytes = class_bytes(size_class);
    bool large = bytes >= 4 * PAGE, huge = bytes >= 2 * HUGE_PAGE;
    uintptr_t alignment = huge ? HUGE_PAGE : large ? PAGE : 64;
    /* The header of a huge block lies before its huge pages, so that writing it touches none. */
    size_t lead = huge * 2 * PAGE, total = lead + bytes + alignment + large * PAGE;
    char *allocation = huge ? calloc(total, 1) : malloc(total);
    if (!allocation) return NULL;
    char *start = aligned_up(allocation + lead, alignment);
#ifdef MADV_HUGEPAGE
    if (huge) madvise(start, bytes, MADV_HUGEPAGE);
#endif
    /* Cache colouring: arrays at one offset in their pages would compete for the same sets. */
    ts_buffer *block = (ts_buffer *)(start - lead + large * (colour * 9 * 64 % PAGE));
    block->is_zero = huge;
    block->idle_clearings = 0;
    block->allocation = allocation;
    block->size_class = size_class;
    return block;
}

static void spare_block(ts_heap *heap, ts_buffer *block) {
    FENCE(block, 0);
    block->is_zero = false;
    block->next = heap->spare[block->size_class];
    heap->spare[block->size_class] = block;
    heap->spare_bytes += class_bytes(block->size_class);
}

static void discard(ts_heap *heap, ts_buffer *buffer) {
    buffer->previous->next = buffer->next;
    buffer->next->previous = buffer->previous;
    heap->live_bytes -= class_bytes(buffer->size_class);
    if (buffer->owner) heap->disown(heap, buffer);
    else spare_block(heap, buffer);
}

static void empty_quick_lists(ts_heap *heap) {
    for (ts_buffer **list = heap->quick + LEAST_CLASS; list < heap->quick + QUICK_CLASSES; list++)
        for (ts_buffer *buffer; (buffer = *list); discard(heap, buffer)) *list = buffer->next_retired;
}

static ts_buffer *take_block(ts_heap *heap, int64_t wanted) {
    for (int64_t size_class = wanted; size_class < wanted + 4; size_class++) {
        ts_buffer *block = heap->spare[size_class];
        if (!block) continue;
        heap->spare[size_class] = block->next;
        heap->spare_bytes -= class_bytes(size_class);
        return block;
    }
    empty_quick_lists(heap); /* So they never raise the peak. */
    int64_t needed = heap->live_bytes + class_bytes(wanted);
    if (needed > heap->peak_bytes) heap->peak_bytes = needed;
    /* Spare blocks raise the peak only as far as giving them up has proved a waste. */
    if (heap->trimmed[wanted] && heap->slack_bytes < heap->peak_bytes / 4 + SLACK)
        heap->slack_bytes += class_bytes(wanted);
    heap->trimmed[wanted] = false;
    trim(heap, heap->peak_bytes + heap->slack_bytes - needed);
    ts_buffer *block = new_block(wanted, heap->colour++);
    if (block) return block;
    trim(heap, 0);
    heap->peak_bytes = heap->live_bytes;
    return new_block(wanted, 0);
}

static __attribute__((noinline)) ts_buffer *new_buffer(ts_heap *heap, int64_t bytes) {
    ts_buffer *buffer = (uint64_t)bytes >> 56 ? NULL : take_block(heap, class_for(bytes));
    if (!buffer) {
        if (heap->call.deferred) heap->call.drain(&heap->call); /* Queued stages precede the error. */
        return NULL;
    }
    FENCE(buffer, bytes);
    heap->live_bytes += class_bytes(buffer->size_class);
    buffer->references = 1;
    buffer->quick_class = bytes && class_for(bytes) < QUICK_CLASSES ? class_for(bytes) : 0;
    buffer->owner = buffer->views = buffer->items = NULL;
    buffer->is_reserved = buffer->is_promise = false, buffer->storage = NULL;
    buffer->previous = &heap->live;
    buffer->next = heap->live.next;
    heap->live.next = buffer->next->previous = buffer;
    return buffer;
}

/* A hot loop frees and allocates the same few small sizes, which then skip all the bookkeeping. */
static ts_buffer *allocate(ts_call *call, int64_t bytes) {
    ts_heap *heap = (ts_heap *)call;
    if ((uint64_t)bytes > class_bytes(QUICK_CLASSES - 1) - TS_HEAD) return new_buffer(heap, bytes);
    ts_buffer **list = &heap->quick[class_for(bytes)], *buffer = *list;
    if (!buffer) return new_buffer(heap, bytes);
    *list = buffer->next_retired;
    FENCE(buffer, bytes);
    buffer->references = 1, buffer->is_reserved = false;
    return buffer;
}

/* Pages that are handed back to Linux read as zeros, but touching one then costs more than clearing
   it would have. So a reused block is handed back only if its last user left most pages alone.

   Once the pages have been touched, that can no longer be seen. A block that is full of zeros is
   therefore handed back now and then, to find out again. */
static bool clear_lazily(ts_buffer *block, int64_t bytes) {
#ifdef __linux__
    if (block->is_zero || bytes < 2 * HUGE_PAGE) return block->is_zero;
    char *data = TS_MEMORY(block), *start = aligned_up(data, HUGE_PAGE);
    int64_t step = (data + bytes - start) / SAMPLES, page = sysconf(_SC_PAGESIZE);
    int touched = 0, filled = 0;
    for (int k = 0; k < SAMPLES; k++) {
        char *sample = aligned_up(start + k * step + step / 2, page);
        unsigned char is_resident;
        if (mincore(sample, 1, &is_resident)) return false;
        touched += is_resident & 1;
        filled += is_resident & 1 && *(int64_t *)sample;
    }
    if (touched > SAMPLES / 4 && (filled || block->idle_clearings++ % 32)) return false;
    if (madvise(start, data + bytes - start, MADV_DONTNEED)) return false;
    memset(data, 0, start - data);
    return true;
#else
    return block->is_zero;
#endif
}

static void discard_retired(ts_heap *heap) {
    for (ts_buffer *buffer; (buffer = heap->retired); discard(heap, buffer)) {
        heap->retired = buffer->next_retired;
        if (buffer->storage) discard(heap, buffer->storage);
    }
}

/* A buffer that has no reference left waits for any stages that are queued. */
static void retire(ts_heap *heap, ts_buffer *buffer) {
    heap->promises -= buffer->is_promise;
    buffer->next_retired = heap->retired;
    heap->retired = buffer;
    if (!heap->call.deferred) discard_retired(heap);
}

static ts_buffer *head_of(void *memory) { return (ts_buffer *)((char *)memory - TS_HEAD); }

static void release(ts_call *call, ts_buffer *buffer);

static __attribute__((noinline)) void free_buffer(ts_call *call, ts_buffer *buffer) {
    if (buffer->items) {
        for (int64_t k = 0; buffer->holds_arrays && k < buffer->length; k++)
            release(call, buffer->items[k * buffer->width + TS_BUFFER].p);
        discard((ts_heap *)call, head_of(buffer->items - buffer->skipped));
    }
    retire((ts_heap *)call, buffer);
}

static void release(ts_call *call, ts_buffer *buffer) {
    if (--buffer->references) return;
    if (buffer->quick_class && !buffer->owner && !call->deferred) {
        ts_buffer **list = &((ts_heap *)call)->quick[buffer->quick_class];
        FENCE(buffer, 0);
        buffer->next_retired = *list, *list = buffer;
    } else {
        free_buffer(call, buffer);
    }
}

static ts_buffer *new_list(ts_call *call, int64_t width, bool holds_arrays) {
    ts_buffer *list = allocate(call, 0);
    if (!list) return NULL;
    list->length = list->capacity = list->skipped = 0;
    list->width = width;
    list->holds_arrays = holds_arrays;
    return list;
}

static bool grow(ts_call *call, ts_buffer *list, int64_t least_capacity) {
    int64_t capacity = 2 * list->capacity + 32, item = list->width * sizeof(ts_slot);
    if (capacity < least_capacity) capacity = least_capacity;
    ts_buffer *larger = allocate(call, ts_times(capacity, item));
    if (!larger) return false;
    if (list->items) {
        memcpy(TS_MEMORY(larger), list->items, list->length * item);
        discard((ts_heap *)call, head_of(list->items - list->skipped));
    }
    list->items = TS_MEMORY(larger);
    list->capacity = capacity;
    list->skipped = 0;
    return true;
}

/* Strides that show the elements of `from` in C order under the shape of `to`, if there are any.
   Both shapes are read from the end. `run` elements of `from` lie `step` apart and are unused. */
static bool restride(const ts_slot *from, int from_ndim, ts_slot *to, int to_ndim) {
    const ts_slot *shape = from + TS_SHAPE, *strides = shape + from_ndim;
    int64_t run = 1, step = 1;
    for (int axis = to_ndim - 1, source = from_ndim; axis >= 0; axis--) {
        int64_t length = to[TS_SHAPE + axis].i;
        while (run % length) {
            if (shape[--source].i == 1) continue;
            if (run == 1) step = strides[source].i;
            else if (strides[source].i != step * run) return false;
            run *= shape[source].i;
        }
        to[TS_SHAPE + to_ndim + axis].i = step;
        step *= length;
        run /= length;
    }
    return true;
}

/* Copies elements in C order, and gives the end. One call takes two axes, as rows may be short. */
static char *copy_out(char *to, const char *from, const ts_slot *shape, const ts_slot *strides,
                      int ndim, int64_t itemsize) {
    int64_t rows = ndim > 1 ? shape->i : 1, row_step = strides->i * itemsize;
    if (ndim > 2) {
        for (int64_t row = 0; row < rows; row++)
            to = copy_out(to, from + row * row_step, shape + 1, strides + 1, ndim - 1, itemsize);
        return to;
    }
    int64_t count = shape[ndim - 1].i, step = strides[ndim - 1].i * itemsize;
#define EACH(bytes)                                            \
    for (int64_t row = 0; row < rows; row++, from += row_step) \
        for (int64_t k = 0; k < count; k++, to += bytes) memcpy(to, from + k * step, bytes)
    if (step == itemsize && count > 4) itemsize *= count, count = 1;
    if (itemsize == 1) EACH(1); /* A constant size makes it one move. */
    else if (itemsize == 2) EACH(2);
    else if (itemsize == 4) EACH(4);
    else if (itemsize == 8) EACH(8);
    else if (itemsize == 16) EACH(16);
    else EACH(itemsize);
    return to;
}

static bool is_c_contiguous(const ts_slot *array, int ndim) {
    const ts_slot *shape = array + TS_SHAPE, *strides = shape + ndim;
    for (int64_t axis = ndim - 1, step = 1; axis >= 0; step *= shape[axis--].i)
        if (shape[axis].i > 1 && strides[axis].i != step) return false;
    return true;
}

/* `to` comes with its tag and its shape. */
static bool reshape(ts_call *call, const ts_slot *from, int from_ndim, ts_slot *to, int to_ndim,
                    int64_t itemsize, bool ravel) {
    int64_t count = 1;
    for (int axis = 0; axis < to_ndim; axis++) count *= to[TS_SHAPE + axis].i;
    bool is_view = count <= 1 || ((!ravel || is_c_contiguous(from, from_ndim)) &&
                                  restride(from, from_ndim, to, to_ndim));
    if (is_view) {
        to[TS_BUFFER] = from[TS_BUFFER];
        to[TS_DATA] = from[TS_DATA];
        if (from[TS_TAG].i < 0) to[TS_TAG].i *= -1; /* A view of a read-only view is read-only. */
        ((ts_buffer *)to[TS_BUFFER].p)->references++;
        if (count > 1) return true;
    } else {
        if (!(to[TS_BUFFER].p = allocate(call, ts_times(count, itemsize)))) return false;
        to[TS_DATA].p = TS_MEMORY(to[TS_BUFFER].p);
        to[TS_TAG].i = 0;
        copy_out(to[TS_DATA].p, from[TS_DATA].p, from + TS_SHAPE, from + TS_SHAPE + from_ndim,
                 from_ndim, itemsize);
    }
    for (int64_t axis = to_ndim - 1, step = 1; axis >= 0; step *= to[TS_SHAPE + axis--].i)
        to[TS_SHAPE + to_ndim + axis].i = step;
    return true;
}

/* `heap` must be all zeros. */
static void open_heap(ts_heap *heap) {
    heap->live.previous = heap->live.next = &heap->live;
    heap->call.none.references = INT64_MAX / 2;
    heap->call.allocate = allocate;
    heap->call.new_list = new_list;
    heap->call.grow = grow;
    heap->call.reshape = reshape;
    heap->call.release = release;
    heap->call.clear_lazily = clear_lazily;
}

static void discard_all(ts_heap *heap) {
    heap->queue = NULL, heap->retired = NULL, heap->promises = heap->call.deferred = 0;
    memset(heap->quick + LEAST_CLASS, 0, sizeof heap->quick - LEAST_CLASS * sizeof *heap->quick);
    while (heap->live.next != &heap->live) discard(heap, heap->live.next);
}
