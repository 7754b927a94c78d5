/* What a generated program and the support code agree on. Nothing here knows of Python. */
#ifndef TS_RUNTIME_H
#define TS_RUNTIME_H

#include <stdbool.h>
#include <stdint.h>

/* To gcc, "unlikely" is one time in ten. After some dozens of such exits it would take the rest of
   a program to be hardly ever reached, and compile that for size. */
#if __GNUC__ >= 9
#define TS_UNLIKELY(test) __builtin_expect_with_probability(!!(test), 0, 0.999)
#else
#define TS_UNLIKELY(test) __builtin_expect(!!(test), 0)
#endif

/* A program may be compiled in parts. */
#ifndef TS_KERNEL
#define TS_KERNEL static void
#endif

/* The empty statement keeps this short loop from being vectorised. */
#define TS_EACH_BLOCK(k, blocks) for (int64_t k = 0; k < (blocks); k++, ({ __asm__(""); }))

typedef enum { TS_DONE, TS_MISS, TS_RAISED, TS_NO_MEMORY, TS_EXITED } ts_status;

/* Values leave a program as slots. A number takes one, and a complex number two. A list is its
   buffer. An array is laid out as below, with its strides, in elements, after its shape. */
typedef union { int64_t i; double f; void *p; } ts_slot;

/* A pending store of numbers to outside state. Its site is counted from 1, and 0 means none. */
typedef struct { int64_t site; ts_slot operands[3]; } ts_small_store;

enum { TS_BUFFER, TS_DATA, TS_TAG, TS_SHAPE }; /* The tag is 0, or tells one view from another. */

/* The reference-counted header of a block of memory, a list, or an array of the caller's. */
typedef struct ts_buffer {
    int64_t references;
    struct ts_buffer *previous, *next;
    int64_t size_class;
    void *allocation;
    void *owner, *views; /* The caller's objects for this memory, if it has any. */
    bool owner_is_whole, owner_frees, holds_arrays;
    bool is_zero; /* As allocated. Its pages cost nothing until they are touched. */
    uint8_t idle_clearings; /* How often it was to be cleared, and looked as if it was unused. */
    uint8_t quick_class;    /* The quick list that takes it when it is freed, or 0. */
    bool is_reserved; /* For a sweep. Its `length` is then in bytes, and its `width` in rows. */
    bool is_promise;  /* It stands for an array that has no memory, or else has it in `storage`. */
    struct ts_buffer *storage, *next_retired;
    ts_slot *items; /* Of a list. They lie in a buffer of their own. */
    int64_t length, capacity, width;
    int64_t skipped; /* The slots before `items` in that buffer, which removals have given up. */
} ts_buffer;

enum { TS_HEAD = 128, TS_MAX_BLOCKS = 64, TS_MAX_DIMS = 64 };

#define TS_MEMORY(buffer) ((void *)((char *)(buffer) + TS_HEAD))

/* Runs block number `block` of a kernel: its outermost loop from `start` up to `stop`. */
typedef void ts_kernel(const void *arguments, int64_t start, int64_t stop, int64_t block);

typedef struct ts_call ts_call;
typedef ts_status ts_entry(ts_call *, const ts_slot *inputs);
typedef struct { void *data; int64_t bytes; } ts_span;

/* A loop whose iterations may run in any order. */
typedef struct {
    ts_status (*body)(ts_call *, const ts_slot *captured, int64_t start, int64_t stop);
    const ts_slot *captured;
    int64_t count;
    const ts_span *saved; /* What to restore if an iteration fails after later ones have run. */
    int saved_count;
    bool can_rerun; /* Once that is restored, running an iteration a second time does no harm. */
    bool is_long;   /* Each iteration is known to be worth a thread. */
} ts_loop;

/* A stage at position p touches the rows from p + low to p + high of an array. The first of its
   `rows` has the number `origin`. If the array may be a promise, then `pointer` is the place of
   its data in the stage's arguments; else it is -1. */
typedef struct {
    void *data;
    int64_t origin, rows, row_bytes, low, high;
    int pointer;
    bool writes;
} ts_access;

/* A kernel that may be run strip by strip. It has `rows` positions, `step` apart from `first` on, over
   which its trip count is spread evenly. They are best cut at multiples of `row_grain`. */
typedef struct {
    ts_kernel *kernel;
    const void *arguments;
    int64_t argument_bytes;
    const ts_access *accesses;
    int64_t access_count, trip_count;
    uint64_t work, least_work; /* With less than the least, it need not be queued. */
    int64_t grain, first, step, rows, row_grain;
    bool reduces;
} ts_stage;

enum { TS_MAX_ACCESSES = 48 };

/* A function of NumPy's or SciPy's; routines.py finds it. The inner loop of a ufunc takes the first
   element of each operand, the lengths, and the strides in bytes. */
typedef void ts_inner_loop(char **data, const intptr_t *lengths, const intptr_t *strides, void *context);
typedef struct { ts_inner_loop *function; void *context; } ts_routine;

/* A random generator that the caller has lent to a program. */
typedef enum { TS_GENERATOR, TS_RANDOM_STATE, TS_PYTHON_RANDOM } ts_family;
enum { TS_GENERATORS = 16, TS_TWISTER_WORDS = 624 };

typedef struct { /* NumPy's `bitgen_t`. */
    void *state;
    uint64_t (*next_uint64)(void *state);
    uint32_t (*next_uint32)(void *state);
    double (*next_double)(void *state);
} ts_bitgen;
typedef unsigned __int128 ts_uint128;
typedef struct { /* The state of NumPy's `PCG64`. */
    struct { ts_uint128 state, increment; } __attribute__((packed)) *stream;
    int has_half;
    uint32_t half; /* What a draw of 32 bits has left of a word. */
} ts_pcg;
typedef struct { int is_there; double value; } ts_spare; /* The second of two normal numbers. */
typedef struct { /* What a legacy binomial draw derives from its parameters. See random_legacy.h. */
    int64_t n;
    double p, chance_of_none, reach, rise, left_rate, right_rate, body_end, left_end, right_end;
} ts_binomial;

typedef struct {
    void *key; /* The program's operand for it; null if this entry and the later ones are free. */
    int64_t index; /* If the key is a list, that of the generator in it. */
    ts_bitgen *bits;
    ts_pcg *pcg;     /* Null unless the bit generator is that. */
    uint32_t *words; /* Null unless it is a Mersenne Twister, which has used them up to `position`. */
    int *position, tempered_count;
    ts_spare *spare, own_spare;
    ts_family family;
    void *generator, *source, *lock; /* The caller's objects. */
    int64_t binomial_cache[32];      /* Room for NumPy's `binomial_t`, which begins with a flag. */
    ts_binomial binomial;
    uint32_t *tempered; /* The outputs for `words`, unless their count is 0. */
} ts_generator;

/* One call of a program. Whatever it has allocated is freed when it ends, in whichever way. */
struct ts_call {
    int64_t ticks; /* Work left until the next `poll`. */
    bool has_signals; /* Whether a `poll` can ever fail. */
    bool is_worker;   /* It runs a share of a loop's iterations, beside other threads. */
    const volatile ts_slot *inputs; /* A `poll` or a `call_host` updates those that are watched. */
    const ts_routine *routines;
    ts_small_store *small_stores; /* One for each store slot. The program writes them itself. */
    ts_buffer none; /* The buffer of an undefined value, or of an array that is not counted. */

    /* These give null or false if memory has run out. */
    ts_buffer *(*allocate)(ts_call *, int64_t bytes);
    ts_buffer *(*new_list)(ts_call *, int64_t width, bool holds_arrays);
    bool (*grow)(ts_call *, ts_buffer *list, int64_t least_capacity);
    bool (*reshape)(ts_call *, const ts_slot *from, int from_ndim, ts_slot *to, int to_ndim,
                    int64_t itemsize, bool ravel);
    void (*release)(ts_call *, ts_buffer *);

    /* Makes a new buffer zero without touching its pages, if that pays. Else it gives false. */
    bool (*clear_lazily)(ts_buffer *, int64_t bytes);

    /* Runs a kernel in blocks, which are cut at multiples of `grain`; with 0 there is one block.
       With -n there are at most n, and no more than threads, so the result must not depend on them.
       Gives their number, or -1 if a `poll` has failed. */
    int64_t (*run)(ts_call *, ts_kernel *, const void *arguments, int64_t trip_count, uint64_t work,
                   int64_t grain);

    /* For sweeps. `defer` queues a stage and gives its number of blocks, or a negated status.
       `reserve` allocates an array that stages write, or gives null and sets `failure`. From
       `least_promised` bytes on it gives a promise, unless that is 0. */
    int64_t (*defer)(ts_call *, const ts_stage *);
    ts_buffer *(*reserve)(ts_call *, int64_t bytes, int64_t rows, int64_t least_promised);
    ts_status (*drain)(ts_call *), failure;
    int deferred; /* The stages in the queue. */

    /* `untimed` is the loop's own. It starts at 0, and lets a short loop do without the clock. */
    ts_status (*parallel_for)(ts_call *, const ts_loop *, int64_t *untimed);

    /* The caller supplies these. A site is a check, an exit, a host call, a store or the return. */
    ts_status (*call_host)(ts_call *, int site, const ts_slot *operands, ts_slot *results);
    ts_status (*poll)(ts_call *);

    /* For a baseline, at its start (0) or at a safepoint. It may give a function to take over. */
    ts_status (*promote)(ts_call *, int point, ts_entry **optimised);

    /* The first calls a function of `math` or `cmath`. `kinds` has a dtype's kind for each operand,
       and then for the result. It gives TS_MISS for an error, or for a result of another kind.
       The second tells whether a routine has left a Python exception, and forgets that. */
    ts_status (*call_builtin)(ts_call *, const ts_routine *, const char *kinds, const ts_slot *operands,
                              ts_slot *result);
    bool (*drop_python_error)(ts_call *);

    /* A loan may end at the next `borrow`, `poll` or `call_host`. Null is a refusal. */
    ts_generator *(*borrow)(ts_call *, void *key, int64_t index, ts_family, bool is_long);
    ts_generator generators[TS_GENERATORS];
};

/* `run`, with a direct call for work that is far too little to share. */
#define TS_RUN(call, kernel, trip_count, work, grain, ...)                           \
    ({                                                                               \
        const kernel##_arguments given = {__VA_ARGS__};                              \
        uint64_t all = (work);                                                       \
        all - 1 < 4096 && (call)->ticks >= (int64_t)all                              \
            ? ((call)->ticks -= all, kernel(&given, 0, (trip_count), 0), INT64_C(1)) \
            : (call)->run(call, kernel, &given, (trip_count), all, (grain));         \
    })

/* `defer`, with a direct call for a little work that has nothing to wait for. `given` has the
   arguments in parentheses, and `layout` the fields of a `ts_stage` from `first` on. */
#define TS_DEFER(call, kernel, given, is_promised, trip_count, work, grain, least_work, layout, ...) \
    ({                                                                                               \
        const kernel##_arguments arguments = {TS_ITEMS given};                                       \
        uint64_t all = (work);                                                                       \
        int64_t trips = (trip_count), blocks = 1;                                                    \
        if (all - 1 < (least_work) - 1 && !(call)->deferred && !(is_promised)) {                     \
            (call)->ticks -= all, kernel(&arguments, 0, trips, 0);                                   \
        } else {                                                                                     \
            const ts_access accesses[] = {__VA_ARGS__};                                              \
            const int count = sizeof accesses / sizeof *accesses;                                    \
            const ts_stage stage = {kernel, &arguments, sizeof arguments, accesses, count,           \
                                    trips, all, least_work, grain, TS_ITEMS layout};                 \
            blocks = (call)->defer(call, &stage);                                                    \
        }                                                                                            \
        blocks;                                                                                      \
    })
#define TS_ITEMS(...) __VA_ARGS__
#define TS_FIELD(kernel, name) __builtin_offsetof(kernel##_arguments, name)
#define TS_DRAIN(call) \
    if ((call)->deferred && ((call)->failure = (call)->drain(call))) return (call)->failure

/* A saturating product of sizes. */
static inline int64_t ts_times(int64_t a, int64_t b) {
    return __builtin_mul_overflow(a, b, &a) ? INT64_MAX : a;
}

static inline void ts_list_remove(ts_buffer *list, int64_t index, int64_t width) {
    int64_t after = --list->length - index, item = width * sizeof(ts_slot);
    if (!after) return;
    if (index < after) { /* The shorter side moves, so a queue's `pop(0)` moves nothing. */
        __builtin_memmove(list->items + width, list->items, index * item);
        list->items += width, list->skipped += width, list->capacity--;
    } else {
        __builtin_memmove(list->items + index * width, list->items + (index + 1) * width, after * item);
    }
}

#endif
