/* Random draws, with the streams of NumPy and of Python. emit/distributions.py names them. */
#ifndef TS_DRAWS_H
#define TS_DRAWS_H

#include "random_arrays.h"
#include "random_bits.h"
#include "random_legacy.h"
#include "random_numpy.h"
#include "random_python.h"
#include "random_samples.h"

enum { TS_WORK_OF_A_DRAW = 8, TS_LONG_DRAW = 1 << 15 };

/* The generator that `object` is, or holds at `index`, to draw about `count` numbers from it. Its `loan`
   is null if Python has to make this draw. During a long one other threads run, as during NumPy's. */
TS_INLINE ts_rng ts_borrow(ts_call *call, void *object, int64_t index, ts_family family, int64_t count) {
    bool is_long = count >= TS_LONG_DRAW;
    ts_generator *loan = call->generators;
    if (!TS_UNLIKELY(is_long || loan->key != object || loan->index != index)) return (ts_rng){loan, family};
    while (!is_long && ++loan < call->generators + TS_GENERATORS)
        if (loan->key == object && loan->index == index) return (ts_rng){loan, family};
    return (ts_rng){call->borrow(call, object, index, family, is_long), family};
}

/* Python computes with integers exactly. So does C with these, or their sums, as doubles. */
static inline bool ts_is_small(int64_t n) { return n > -(INT64_C(1) << 52) && n < INT64_C(1) << 52; }

#endif
