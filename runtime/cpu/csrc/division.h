/* Division in a recurrence that waits for the dividend, but has the divisor early. */
#ifndef TS_DIVISION_H
#define TS_DIVISION_H

#include "numbers.h"

/* Always `a / b`. The inverse in two parts gives a guess in half the time, which is nearly always
   right. A branch compares it with the quotient, so the core goes on before that has arrived. */
TS_INLINE double ts_predicted_quotient(double a, double b) {
#ifdef __FP_FAST_FMA
    double inverse = 1 / b, rest = __builtin_fma(-inverse, b, 1) * inverse;
    union { double value; uint64_t bits; } guess = {__builtin_fma(a, inverse, a * rest)}, exact = {a / b};
    uint64_t bits = guess.bits;
    __asm__("" : "+r"(bits)); /* Or the compiler would see that it may as well use the quotient. */
    if (__builtin_expect(bits == exact.bits, 1)) return guess.value;
    __asm__ volatile(""); /* This keeps the branch from becoming a select. */
#endif
    return a / b;
}

#endif
