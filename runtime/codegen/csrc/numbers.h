/* Arithmetic that takes more than one C expression to agree with NumPy. Nothing here traps. */
#ifndef TS_NUMBERS_H
#define TS_NUMBERS_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#ifndef TS_INLINE
#define TS_INLINE static inline __attribute__((always_inline))
#define TS_HELPER static __attribute__((unused))
#endif

/* The element of that type at any byte, to load or to store. */
#define TS_UNALIGNED(type, at) (((struct __attribute__((packed)) { type value; } *)(at))->value)

/* A product that must not be fused into a sum. Despite -ffp-contract=off, gcc 12.1 and 12.2 do that
   when they vectorise a difference beside a sum, as in a rotation of (x, y) pairs. */
#if __GNUC__ == 12 && __GNUC_MINOR__ < 3 && !defined __cplusplus
#define TS_ROUNDED(product) __builtin_assoc_barrier(product)
#else
#define TS_ROUNDED(product) (product)
#endif

/* ---- Integers ---- */

TS_INLINE bool ts_add_overflows(int64_t a, int64_t b) { return __builtin_add_overflow(a, b, &a); }
TS_INLINE bool ts_sub_overflows(int64_t a, int64_t b) { return __builtin_sub_overflow(a, b, &a); }
TS_INLINE bool ts_mul_overflows(int64_t a, int64_t b) { return __builtin_mul_overflow(a, b, &a); }
TS_INLINE int64_t ts_min(int64_t a, int64_t b) { return a < b ? a : b; }
TS_INLINE int64_t ts_max(int64_t a, int64_t b) { return a > b ? a : b; }
TS_INLINE uint64_t ts_magnitude(int64_t a) { return a < 0 ? -(uint64_t)a : (uint64_t)a; }
TS_INLINE int ts_count_bits(uint64_t a) { return __builtin_popcountll(a); }

TS_INLINE int64_t ts_quotient(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return a * b;
    return a / b - ((a % b != 0) & ((a ^ b) < 0));
}

TS_INLINE int64_t ts_modulo(int64_t a, int64_t b) {
    if (!__builtin_constant_p(b) && a >= 0 && a < b) return a; /* Spares most wraps a division. */
    if (b == 0 || b == -1) return 0;
    int64_t rest = a % b;
    return (rest != 0) & ((rest ^ b) < 0) ? rest + b : rest;
}

/* No vector unit divides integers. An estimate in floats leaves a rest below 2^48, or else one of
   about half the divisor at most. Either way, floats give the exact quotient of that rest: the half
   keeps it clear of whole numbers. The inverse is a little short, so that no estimate overflows.
   Adding zero keeps gcc from making an `lrint` or an `lfloor`, which have no vector forms. */
TS_INLINE int64_t ts_quotient_in_lanes(int64_t a, int64_t b) {
    double inverse = b ? (1 - 0x1p-50) / b : 0;
    int64_t estimate = rint(a * inverse) + 0.0;
    double rest = (a - estimate * b) + copysign(0.5, inverse);
    return estimate + (int64_t)(floor(rest * inverse) + 0.0);
}

/* Narrower numbers need no estimate, and a compiler can itself divide them by a positive constant.
   Flipping all bits of a negative number, before and after, rounds its quotient down. */
TS_INLINE int32_t ts_quotient_in_lanes32(int32_t a, int32_t b) {
    if (__builtin_constant_p(b) && b > 0) return (uint32_t)(a ^ a >> 31) / b ^ a >> 31;
    double inverse = b ? 1.0 / b : 0, exact = floor((a + copysign(0.5, inverse)) * inverse);
    return exact > INT32_MAX ? INT32_MIN : exact;
}

TS_INLINE int32_t ts_quotient_in_lanes16(int32_t a, int32_t b) {
    float inverse = b ? 1.0f / b : 0;
    return floorf((a + copysignf(0.5f, inverse)) * inverse) + 0.0f;
}

TS_INLINE uint8_t ts_unsigned_quotient8(uint8_t a, uint8_t b) {
    uint16_t inverse = (int32_t)(b ? 65535.0f / b : 0), above = a + 1;
    return (uint32_t)above * inverse >> 16;
}

TS_INLINE uint16_t ts_unsigned_quotient16(uint16_t a, uint16_t b) { return ts_quotient_in_lanes16(a, b); }

TS_INLINE uint32_t ts_unsigned_quotient32(uint32_t a, uint32_t b) { return (a + 0.5) * (b ? 1.0 / b : 0); }

/* Half of `a` is a signed number, whose quotient leaves one bit open. */
TS_INLINE uint64_t ts_unsigned_quotient64(uint64_t a, uint64_t b) {
    uint64_t even = 2 * (uint64_t)ts_quotient_in_lanes(a >> 1, (int64_t)b < 0 ? 0 : b);
    return even + ((a - even * b >= b) & (b != 0));
}

#define TS_IS_SHIFT(b) (__builtin_constant_p(b) && (b) > 0 && !((b) & (b) - 1))
#define TS_QUOTIENT_IN_LANES(a, b)                       \
    (TS_IS_SHIFT(b)   ? (a) >> __builtin_ctzll(b)        \
     : sizeof(a) == 8 ? ts_quotient_in_lanes(a, b)       \
     : sizeof(a) == 4 ? ts_quotient_in_lanes32(a, b) : ts_quotient_in_lanes16(a, b))
#define TS_UNSIGNED_IN_LANES(bits, a, b) \
    (__builtin_constant_p(b) ? (b) ? (a) / (b) : 0 : ts_unsigned_quotient##bits(a, b))

TS_INLINE uint64_t ts_power(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    if (exponent < 4) return (exponent & 1 ? base : 1) * (exponent & 2 ? base * base : 1);
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) result *= base;
    return result;
}

TS_HELPER uint64_t ts_gcd(uint64_t a, uint64_t b) {
    while (b) {
        uint64_t rest = a % b;
        a = b, b = rest;
    }
    return a;
}

TS_HELPER uint64_t ts_lcm(uint64_t a, uint64_t b) { return a && b ? a / ts_gcd(a, b) * b : 0; }

/* ---- float16: its bits in memory, a float of the same value in registers ---- */

/* These have no branches, so a loop converts whole vectors. Compilers vectorise no conversion by
   the instructions that a CPU may have for it. */

typedef union { uint32_t bits; float value; } ts_single;

TS_INLINE float ts_half_value(uint16_t half) {
    uint32_t wide = (uint32_t)half << 16, size = (wide & 0x7fff0000) >> 3;
    ts_single normal = {size + (size >= 31u << 23 ? 224u << 23 : 112u << 23)}, found;
    found.value = normal.value < 0x1p-14f ? 2 * normal.value - 0x1p-14f : normal.value; /* No leading 1. */
    found.bits |= wide & 0x80000000;
    return found.value;
}

/* It rounds as `ts_half` does. The low bits of the sum then count the float16's last places. */
TS_INLINE uint16_t ts_half_bits(float value) {
    ts_single whole, size, power, sum;
    whole.value = value;
    size.bits = whole.bits & 0x7fffffff;
    uint32_t capped = size.bits < 143u << 23 ? size.bits : 143u << 23;
    uint32_t exponent = (capped > 113u << 23 ? capped : 113u << 23) & 0x7f800000;
    uint32_t nan = size.bits > 255u << 23 ? 0x200 : 0;
    size.bits = capped, power.bits = exponent + (13u << 23);
    sum.value = size.value + power.value;
    return ((exponent >> 13) - (113u << 10) + (sum.bits - power.bits)) | nan | (whole.bits >> 16 & 0x8000);
}

TS_HELPER float ts_next_half(float from, float to) {
    if (from == to || from != from || to != to) return to != to ? to : from;
    if (from == 0) return copysignf(0x1p-24f, to);
    return ts_half_value(ts_half_bits(from) + ((from < to) == (from > 0) ? 1 : -1));
}

/* ---- Long sums ---- */

/* Moves `recent` into `earlier`, and leaves in it what rounding has dropped (Knuth's TwoSum). */
TS_INLINE void ts_carry(double *earlier, double *recent) {
    double sum = *earlier + *recent, added = sum - *earlier;
    double dropped = (*earlier - (sum - added)) + (*recent - added);
    *earlier = sum, *recent = fabs(dropped) > 0 ? dropped : -0.0; /* NaN if the sum is infinite. */
}

/* ---- Real and complex floats, once for each width ---- */

#define TS_REAL float
#define TS_WORD uint32_t
#define TS(name) name##f
#include "floats.h"
#undef TS_REAL
#undef TS_WORD
#undef TS

#define TS_REAL double
#define TS_WORD uint64_t
#define TS(name) name
#include "floats.h"

#include "special.h"

#endif
