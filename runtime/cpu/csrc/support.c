/* The support library: it calls any compiled program from Python. tables.py mirrors its tables. */
#ifndef __clang__
#define TS_SLIGHT __attribute__((optimize("O0", "wrapv"))) static
#endif
#include "cpython.h"
#include "memory.c"
#include "threads.c"
#include "parallel_for.c"
#include "sweeps.c"
#include "values.c"
#include "results.c"
#include "appends.c"
#include "generators.c"
#include "glue.c"

/* As `SiteKind`. */
enum { RETURN, RAISE, PURE_CALL, PYTHON_CALL, EXIT, APPEND, APPEND_TUPLE, STORE_EXTERNAL, STORE_AT_EXIT };
enum { TICKS = 1 << 18, KEPT_BYTES = 128 << 20 };
enum { POLL_NANOSECONDS = 50000000, REREAD_NANOSECONDS = 1000000 };
enum { LOAN_NANOSECONDS = 20000000, HANDOVER_NANOSECONDS = 50000, SWITCH_NANOSECONDS = 5000000 };

typedef struct {
    PyObject *handler; /* Takes the operands; but for a host call's, also the containers made so far.
                          An append has the forms of its parts here. */
    PyObject *conform; /* Of a host call: takes the operands and what the handler has returned. */
    const ts_type *operands;
    ts_results results;
    int kind, store_slot, operand_count;
    int is_plain; /* It returns its one operand, or None. The handler is a NumPy scalar's dtype, or None. */
} ts_site;

typedef struct {
    ts_entry *entry;
    PyObject *miss, *deoptimize;
    PyObject *find_exit; /* The row of a check or an exit is empty. This gives the real one's address. */
    PyObject *promotion; /* A `Promotion`, if the entry is a baseline. */
    const ts_type *inputs;
    const ts_site *sites;
    const ts_routine *routines;
    const int (*disjoint)[2]; /* Inputs that must not overlap each other, or one itself. */
    int input_count, disjoint_count, store_slots, threads;
    const int (*watched)[2]; /* For each input that is read again, its position and its slot. */
    int watched_count;
    int reader; /* The position of the input that reads them, or -1. */
} ts_tables;

typedef struct python_call {
    ts_heap heap; /* First, so that a `ts_call *` can be cast to this. */
    const ts_tables *program;
    PyObject *const *given;
    ts_slot *inputs;
    struct python_call *next_idle, *next_made;
    void *thread; /* Not null while the GIL is released. */
    int64_t polled, reread, lent, retaken; /* When each was last done. */
    ts_buffer *disowned; /* Freed buffers whose owners wait for the GIL. */
    ts_buffer **pending; /* The last store for each store slot: a site's number and its operands.
                            If the slot has a small store too, that one is the later. */
    PyObject *result;
    PyObject *made; /* An empty dict for the recipes of the next site, or null. */
} python_call;

/* ---- Memory that Python has seen ---- */

/* The GIL guards the idle calls and their spare blocks. Where Python has none, a mutex does. */
#if TS_FREE_THREADED
static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static void lock_idle(void) { pthread_mutex_lock(&idle_lock); }
static void unlock_idle(void) { pthread_mutex_unlock(&idle_lock); }
__attribute__((constructor)) static void lock_idle_during_forks(void) {
    pthread_atfork(lock_idle, unlock_idle, unlock_idle);
}
static _Thread_local python_call *collecting;
#else
#define lock_idle()
#define unlock_idle()
static python_call *collecting;
#endif

static python_call *idle, *all_calls;
static int64_t idle_bytes;

static void free_for_numpy(void *context, void *memory, size_t bytes) {
    if (!memory) return;
    ts_buffer *block = head_of(memory);
    if (collecting) {
        spare_block(&collecting->heap, block);
        return;
    }
    lock_idle();
    if (idle && idle_bytes + class_bytes(block->size_class) <= KEPT_BYTES) {
        idle_bytes += class_bytes(block->size_class);
        spare_block(&idle->heap, block);
    } else {
        free(block->allocation);
    }
    unlock_idle();
}

/* NumPy allocates through an array's handler only for `resize` and `__setstate__`. */
static void *malloc_for_numpy(void *context, size_t bytes) {
    ts_buffer *block = bytes >> 56 ? NULL : new_block(class_for(bytes), 0);
    return block ? TS_MEMORY(block) : NULL;
}

static void *calloc_for_numpy(void *context, size_t count, size_t size) {
    void *memory = malloc_for_numpy(context, ts_times(count, size));
    return memory ? memset(memory, 0, count * size) : NULL;
}

static void *realloc_for_numpy(void *context, void *old, size_t bytes) {
    void *memory = malloc_for_numpy(context, bytes);
    if (!memory || !old) return memory;
    size_t held = class_bytes(head_of(old)->size_class) - TS_HEAD;
    memcpy(memory, TS_MEMORY(head_of(old)), held < bytes ? held : bytes);
    free(head_of(old)->allocation);
    return memory;
}

/* Drops the Python owners of the buffers that were freed while the GIL was released. */
static void collect(python_call *call) {
    for (ts_buffer *buffer; (buffer = call->disowned);) {
        PyObject *owner = buffer->owner, *views = buffer->views;
        call->disowned = buffer->next;
        if (!buffer->owner_frees) spare_block(&call->heap, buffer);
        collecting = call;
        Py_DecRef(views);
        Py_DecRef(owner);
        collecting = NULL;
    }
}

static void disown(ts_heap *heap, ts_buffer *buffer) {
    python_call *call = (python_call *)heap;
    buffer->next = call->disowned;
    call->disowned = buffer;
    if (!call->thread) collect(call);
}

/* ---- The GIL is kept until a call has shown that it is not short. ---- */

static void take_gil(python_call *call) {
    if (!call->thread) return;
    PyEval_RestoreThread(call->thread);
    call->thread = NULL;
    collect(call);
}

/* Python code is about to run, which may want the generators too. */
static void enter_python(python_call *call) {
    take_gil(call);
    give_all_back(&call->heap.call);
    call->lent = 0;
}

/* For a long draw the GIL is released at once, if the generator allows that. */
static ts_generator *borrow(ts_call *base, void *key, int64_t index, ts_family family, bool is_long) {
    python_call *call = (python_call *)base;
    take_gil(call);
    if (is_long) give_all_back(base);
    ts_generator *loan = lend(base, key, index, family);
    if (is_long && loan && !must_keep_gil(base)) call->thread = PyEval_SaveThread();
    return loan;
}

/* A routine that is called again and again should not have to wait for the GIL each time. So it is
   then kept for as long as Python would keep it. */
static void retake_gil(python_call *call) {
    if (!call->thread) return;
    take_gil(call);
    call->retaken = nanoseconds();
}

static bool drop_python_error(ts_call *base) {
    retake_gil((python_call *)base);
    return PyErr_Occurred() && (PyErr_Clear(), true);
}

static ts_status call_builtin(ts_call *base, const ts_routine *routine, const char *kinds,
                              const ts_slot *from, ts_slot *to) {
    retake_gil((python_call *)base);
    return call_on_numbers(base, routine->context, kinds, from, to);
}

/* Needs the GIL. Other threads of this call may be loading the slots meanwhile. */
static ts_status reread_inputs(python_call *call, bool at_once) {
    const ts_tables *program = call->program;
    if (program->reader < 0) return TS_DONE;
    int64_t now = nanoseconds();
    if (!at_once && now - call->reread < REREAD_NANOSECONDS) return TS_DONE;
    call->reread = now;
    PyObject *numbers = PyObject_CallFunctionObjArgs(call->given[program->reader], NULL);
    ts_status status = numbers ? TS_DONE : TS_RAISED;
    for (int k = 0; !status && k < program->watched_count; k++) {
        const int *at = program->watched[k];
        status = unbox(&call->heap.call, PyTuple_GetItem(numbers, k), &program->inputs[at[0]],
                       call->inputs + at[1]);
    }
    Py_DecRef(numbers);
    return status;
}

static ts_status poll_signals(ts_call *base) {
    python_call *call = (python_call *)base;
    int64_t now = nanoseconds();
    bool keeps_gil = now - call->retaken < SWITCH_NANOSECONDS && base->ticks > -TICKS;
    base->ticks = TICKS;
    bool has_loans = base->generators->key;
    if (has_loans && !call->lent) call->lent = now;
    bool is_due = has_loans ? now - call->lent > LOAN_NANOSECONDS
                            : !call->thread || now - call->polled > POLL_NANOSECONDS;
    if (is_due) {
        ts_status drained = drain(base); /* A handler should see all the writes so far. */
        enter_python(call);
        if (drained == TS_NO_MEMORY) PyErr_NoMemory();
        if (drained) return TS_RAISED;
        call->polled = now;
        if (PyErr_CheckSignals() || reread_inputs(call, false)) return TS_RAISED;
    }
    if (!call->thread && !keeps_gil && !must_keep_gil(base)) call->thread = PyEval_SaveThread();
    /* A thread that waits for a generator needs a moment to wake, before it is borrowed again. */
    if (is_due && has_loans) nanosleep(&(struct timespec){0, HANDOVER_NANOSECONDS}, NULL);
    return TS_DONE;
}

/* ---- Sites ---- */

static PyObject *box_operands(python_call *call, const ts_site *site, const ts_slot *from) {
    PyObject *operands = PyTuple_New(site->operand_count);
    for (int k = 0; operands && k < site->operand_count; from += width(&site->operands[k++])) {
        PyObject *operand = box(&call->heap.call, &site->operands[k], from);
        if (operand) PyTuple_SetItem(operands, k, operand);
        else Py_DecRef(operands), operands = NULL;
    }
    return operands;
}

/* The slot of a float64 or an int64 is its element. */
static PyObject *box_result(ts_call *call, const ts_site *site, const ts_slot *from) {
    if (!site->operand_count) return Py_NewRef(&_Py_NoneStruct);
    if (site->handler == &_Py_NoneStruct) return box(call, site->operands, from);
    return PyArray_Scalar(from, site->handler, NULL);
}

static PyObject *handle(python_call *call, const ts_site *site, const ts_slot *from, PyObject *made) {
    PyObject *operands = made ? box_operands(call, site, from) : NULL;
    PyObject *result =
        operands ? PyObject_Vectorcall(site->handler, (PyObject *[]){operands, made}, 2, NULL) : NULL;
    Py_DecRef(operands);
    return result;
}

/* Retains the buffers of a store for a `change` of 1, and releases them for -1. */
static void hold(python_call *call, const ts_slot *store, int change) {
    const ts_site *site = &call->program->sites[store++->i];
    for (int k = 0; k < site->operand_count; store += width(&site->operands[k++])) {
        if (!site->operands[k].is_list && site->operands[k].kind != 'a') continue;
        if (change > 0) ((ts_buffer *)store->p)->references++;
        else release(&call->heap.call, store->p);
    }
}

static void forget_store(python_call *call, ts_buffer *store) {
    if (!store) return;
    hold(call, TS_MEMORY(store), -1);
    release(&call->heap.call, store);
}

/* Defers a store: its operands replace those pending for its slot, until `write_back`. */
static ts_status store_external(python_call *call, int number, const ts_slot *operands) {
    const ts_site *site = &call->program->sites[number];
    int64_t bytes = 0;
    for (int k = 0; k < site->operand_count; k++) bytes += width(&site->operands[k]) * sizeof(ts_slot);
    ts_buffer *store = allocate(&call->heap.call, bytes + sizeof(ts_slot));
    if (!store) return TS_NO_MEMORY;
    ts_slot *slots = TS_MEMORY(store);
    slots->i = number;
    memcpy(slots + 1, operands, bytes);
    hold(call, slots, 1);
    forget_store(call, call->pending[site->store_slot]);
    call->pending[site->store_slot] = store;
    call->heap.call.small_stores[site->store_slot].site = 0;
    return TS_DONE;
}

static bool write_back(python_call *call, PyObject *made, bool at_exit) {
    for (int slot = 0; slot < call->program->store_slots; slot++) {
        ts_buffer *store = call->pending[slot];
        ts_small_store *small = &call->heap.call.small_stores[slot];
        if (!store && !small->site) continue;
        const ts_slot *operands = small->site ? small->operands : (ts_slot *)TS_MEMORY(store) + 1;
        const ts_site *site = &call->program->sites[small->site ? small->site - 1 : operands[-1].i];
        if (!at_exit && site->kind == STORE_AT_EXIT) continue;
        call->pending[slot] = NULL, small->site = 0;
        PyObject *stored = handle(call, site, operands, made);
        if (!stored) return false;
        Py_DecRef(stored);
        forget_store(call, store);
    }
    return true;
}

static ts_status conform_results(ts_call *call, const ts_site *site, PyObject *returned,
                                 PyObject *operands, ts_slot *to) {
    PyObject *results = PyObject_CallFunctionObjArgs(site->conform, operands, returned, NULL);
    ts_status status = results ? TS_DONE : TS_RAISED;
    for (int k = 0; !status && k < site->results.count; to += width(&site->results.types[k++]))
        status = unbox(call, PyTuple_GetItem(results, k), &site->results.types[k], to);
    Py_DecRef(results);
    if (status != TS_MISS) return status;
    PyErr_SetString(PyExc_TypeError, "in a compiled function, a call returned an array that is "
                                     "unaligned, or laid out otherwise than the recorded one");
    return TS_RAISED;
}

static ts_status host_call(python_call *call, const ts_site *site, const ts_slot *from, ts_slot *to) {
    PyObject *operands = box_operands(call, site, from);
    PyObject *returned = operands ? PyObject_CallFunctionObjArgs(site->handler, operands, NULL) : NULL;
    ts_status status = returned ? TS_DONE : TS_RAISED;
    if (returned && site->results.count)
        status = accept_results(&call->heap.call, &site->results, returned, operands, to);
    if (status == TS_MISS) status = conform_results(&call->heap.call, site, returned, operands, to);
    Py_DecRef(operands), Py_DecRef(returned);
    return status ? status : reread_inputs(call, site->kind == PYTHON_CALL);
}

/* Calls a Python function that gives an address for a number. */
static void *address_for(PyObject *function, int number) {
    PyObject *given = PyLong_FromLongLong(number);
    PyObject *found = given ? PyObject_CallFunctionObjArgs(function, given, NULL) : NULL;
    void *address = found ? PyLong_AsVoidPtr(found) : NULL;
    Py_DecRef(given), Py_DecRef(found);
    return address;
}

static ts_status promote(ts_call *base, int point, ts_entry **optimised) {
    python_call *call = (python_call *)base;
    TS_DRAIN(base);
    enter_python(call);
    *optimised = address_for(call->program->promotion, point);
    if (*optimised && !point) ((ts_tables *)call->program)->entry = *optimised;
    return PyErr_Occurred() ? TS_RAISED : TS_DONE;
}

static ts_status call_python(ts_call *base, int number, const ts_slot *operands, ts_slot *results) {
    python_call *call = (python_call *)base;
    const ts_site *site = &call->program->sites[number];
    if (site->kind >= STORE_EXTERNAL) return store_external(call, number, operands);
    if (site->kind >= APPEND) {
        retake_gil(call);
        if (site->kind == APPEND_TUPLE) enter_python(call); /* A new tuple may start finalisers. */
        return append_item(base, site->handler, site->kind == APPEND_TUPLE, site->operands, operands);
    }
    TS_DRAIN(base);
    enter_python(call);
    base->ticks = TICKS;
    if (!site->handler && !(site = address_for(call->program->find_exit, number))) return TS_RAISED;
    if (site->kind == PURE_CALL) return host_call(call, site, operands, results);
    if (site->is_plain) return (call->result = box_result(base, site, operands)) ? TS_DONE : TS_RAISED;
    PyObject *made = call->made ? call->made : PyDict_New();
    bool ready = site->kind == RAISE || write_back(call, made, site->kind != PYTHON_CALL);
    if (ready && site->kind != PYTHON_CALL) ready = (call->result = handle(call, site, operands, made));
    call->made = made && !PyDict_Size(made) ? made : NULL;
    if (!call->made) Py_DecRef(made);
    if (!ready) return TS_RAISED;
    if (site->kind == PYTHON_CALL) return host_call(call, site, operands, results);
    return site->kind == EXIT ? TS_EXITED : TS_DONE;
}

/* ---- A call ---- */

static python_call *begin(const ts_tables *program) {
    lock_idle();
    python_call *call = idle;
    if (call) {
        idle = call->next_idle;
        idle_bytes -= call->heap.spare_bytes;
    }
    unlock_idle();
    if (!call) {
        if (!(call = calloc(1, sizeof *call))) return NULL;
        open_heap(&call->heap);
        call->heap.disown = disown;
        call->heap.call.has_signals = true;
        call->heap.call.run = run;
        call->heap.call.parallel_for = parallel_for;
        open_sweeps(&call->heap.call);
        call->heap.call.call_host = call_python;
        call->heap.call.poll = poll_signals;
        call->heap.call.promote = promote;
        call->heap.call.borrow = borrow;
        call->heap.call.call_builtin = call_builtin;
        call->heap.call.drop_python_error = drop_python_error;
        lock_idle();
        call->next_made = all_calls, all_calls = call;
        unlock_idle();
    }
    call->program = program;
    call->heap.call.routines = program->routines;
    call->heap.threads = program->threads;
    call->heap.peak_bytes = call->heap.spare_bytes;
    call->heap.slack_bytes = 0;
    call->heap.call.ticks = TICKS;
    return call;
}

static void end(python_call *call) {
    discard_all(&call->heap);
    lock_idle();
    trim(&call->heap, KEPT_BYTES - idle_bytes);
    idle_bytes += call->heap.spare_bytes;
    call->next_idle = idle;
    idle = call;
    unlock_idle();
}

/* Unboxes the inputs, and gives TS_MISS if one has another type or overlaps another. */
static ts_status admit(python_call *call, PyObject *const *given, ts_slot *slots) {
    const ts_tables *program = call->program;
    for (int k = 0; k < program->input_count; slots += width(&program->inputs[k++])) {
        ts_status status = unbox(&call->heap.call, given[k], &program->inputs[k], slots);
        if (status) return status;
    }
    for (int k = 0; k < program->disjoint_count; k++) {
        const int *pair = program->disjoint[k];
        const ndarray *a = (ndarray *)given[pair[0]], *b = (ndarray *)given[pair[1]];
        const ts_type *first = &program->inputs[pair[0]], *second = &program->inputs[pair[1]];
        if (first == second ? first->packing != DENSE && overlaps_itself(a, first->itemsize)
                            : may_share_memory(a, first->itemsize, b, second->itemsize))
            return TS_MISS;
    }
    return TS_DONE;
}

/* The stores made before an error stand, unless the plain function is to run instead. */
static void write_back_after_error(python_call *call) {
    if (PyErr_ExceptionMatches(call->program->deoptimize)) return;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyObject *made = PyDict_New();
    bool written = write_back(call, made, true);
    Py_DecRef(made);
    if (written) PyErr_Restore(type, error, traceback);
    else Py_DecRef(type), Py_DecRef(error), Py_DecRef(traceback);
}

static PyObject *call_program(PyObject *self, PyObject *const *given, intptr_t count) {
    const ts_tables *program = PyLong_AsVoidPtr(self);
    if (count != program->input_count) {
        PyErr_SetString(PyExc_TypeError, "a program was given the wrong number of inputs");
        return NULL;
    }
    python_call *call = begin(program);
    if (!call) return PyErr_NoMemory();
    int total = 1;
    for (int k = 0; k < count; k++) total += width(&program->inputs[k]);
    ts_slot slots[total];
    ts_buffer *pending[program->store_slots + 1];
    call->pending = memset(pending, 0, sizeof pending);
    ts_small_store small_stores[program->store_slots + 1];
    call->heap.call.small_stores = memset(small_stores, 0, sizeof small_stores);
    call->given = given;
    if (program->reader >= 0) call->reread = nanoseconds();
    call->heap.call.inputs = call->inputs = slots;

    ts_status status = admit(call, given, slots);
    if (!status) status = program->entry(&call->heap.call, slots);
    enter_python(call);
    if (status == TS_NO_MEMORY) PyErr_NoMemory();
    if (status == TS_RAISED || status == TS_NO_MEMORY) write_back_after_error(call);
    PyObject *result = status == TS_MISS ? Py_NewRef(program->miss) : NULL;
    if (status == TS_DONE || status == TS_EXITED) result = call->result;
    end(call);
    return result;
}

/* For a forked child, in which the calls of the other threads will never end. */
void ts_after_fork(void) {
    for (python_call *call = all_calls; call; call = call->next_made) cancel_loans(&call->heap.call);
}

/* A Python function that runs `program`. It holds `owner`, which must keep `program` alive. */
PyObject *ts_bind(ts_tables *program, PyObject *numpy_capsule, PyObject *owner) {
    static PyMethodDef method = {"program", call_program, METH_FASTCALL, NULL};
    static memory_handler handler = {
        "tostatic", 1, NULL, malloc_for_numpy, calloc_for_numpy, realloc_for_numpy, free_for_numpy,
    };
    if (!numpy_api && !(numpy_api = PyCapsule_GetPointer(numpy_capsule, NULL))) return NULL;
    if (!our_handler && !(our_handler = PyCapsule_New(&handler, "mem_handler", NULL))) return NULL;
    PyObject *self = PyLong_FromVoidPtr(program);
    PyObject *function = self ? PyCFunction_NewEx(&method, self, owner) : NULL;
    Py_DecRef(self);
    return function;
}
