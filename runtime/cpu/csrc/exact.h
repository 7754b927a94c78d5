/* What exact programs need: calls of NumPy's inner loops, and NumPy's order of summation. */
#ifndef TS_EXACT_H
#define TS_EXACT_H
#include "numbers.h"
#include "runtime.h"

/* The operands are dense, but the second has a `step` of 0 if it is one number for all. */
#define TS_UNARY_LOOP(routine, count, a, result)                          \
    (routine).function((char *[]){(char *)a, (char *)result}, &(intptr_t){count}, \
                       (const intptr_t[]){sizeof *a, sizeof *result}, (routine).context)
#define TS_BINARY_LOOP(routine, count, a, b, step, result)                           \
    (routine).function((char *[]){(char *)a, (char *)b, (char *)result}, &(intptr_t){count}, \
                       (const intptr_t[]){sizeof *a, step * sizeof *b, sizeof *result}, (routine).context)

enum { TS_LANES = 8, TS_LEAF = 128, TS_TERMS_AT_ONCE = 512 }; /* These count real numbers. */

#undef TS_REAL
#undef TS
#define TS_REAL float
#define TS(name) name##f
#include "fused_complex.h"
#include "pairwise.h"
#undef TS_REAL
#undef TS
#define TS_REAL double
#define TS(name) name
#include "fused_complex.h"
#include "pairwise.h"

#endif
