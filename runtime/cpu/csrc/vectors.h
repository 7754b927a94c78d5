/* What lets the compiler vectorise reductions and calls into libm. All of it is optional. */
#ifndef TS_VECTORS_H
#define TS_VECTORS_H

#include "numbers.h"
#include "searches.h"

#define TS_PRAGMA(...) _Pragma(#__VA_ARGS__)

#define TS_OPAQUE(variable) __asm__("" : "+r"(variable))

/* The elements of a vector, and those from a pointer up to the next aligned vector. */
#ifdef __AVX512F__
#define TS_LANES(type) ((int64_t)(64 / sizeof(type)))
#elif defined __AVX__
#define TS_LANES(type) ((int64_t)(32 / sizeof(type)))
#else
#define TS_LANES(type) ((int64_t)(16 / sizeof(type)))
#endif
#define TS_TO_ALIGN(at) ((int64_t)(-((uintptr_t)(at) / sizeof *(at)) & (TS_LANES(*(at)) - 1)))

/* How many elements a loop with branches takes at once. Only AVX-512 has cheap masked accesses. */
#ifdef __AVX512F__
#define TS_MASKED_LANES(type) ((int64_t)(64 / sizeof(type)))
#else
#define TS_MASKED_LANES(type) 1
#endif

#define TS_REDUCTION(name, keeps_out)                                             \
    TS_PRAGMA(omp declare reduction(name : float, double : omp_out =              \
                  (keeps_out) ? omp_out : omp_in) initializer(omp_priv = omp_orig))

TS_REDUCTION(minimum, omp_out < omp_in) /* No accumulator lets a NaN into these. */
TS_REDUCTION(maximum, omp_out > omp_in)

/* `ts_carry` for each point of a strip. Nothing is `earlier` the `first` time. */
TS_HELPER __attribute__((noinline)) void ts_carry_each(double *earlier, double *recent,
                                                       int64_t count, bool first) {
    for (int64_t k = 0; first && k < count; k++) earlier[k] = -0.0;
    TS_PRAGMA(omp simd)
    for (int64_t k = 0; k < count; k++) ts_carry(earlier + k, recent + k);
}

/* TS_VECTORISE(needs, count, type, name) lets loops call libmvec for a function of `count` numbers.
   `needs` is one of the conditions below. TS_LIBMVEC is the minor version of glibc.

   libmvec rounds differently from libm, and its narrow forms from its wide ones. So that equal
   inputs give equal outputs, all calls must reach one form, the widest. The other names that gcc
   may call, down to the plain one of libm, are defined here as local functions that do so. */
#define TS_VECTORISE(needs, count, type, name) TS_IF_##needs(TS_ROUTE(count, type, name))

#if defined(TS_LIBMVEC) && !defined(__clang__)
#define TS_HAS_VECTOR_CALLS
#define TS_IF_GLIBC_22(...) __VA_ARGS__
#else
#define TS_IF_GLIBC_22(...)
#endif
#if TS_LIBMVEC >= 35
#define TS_IF_GLIBC_35 TS_IF_GLIBC_22
#else
#define TS_IF_GLIBC_35(...)
#endif
#ifdef __AVX512DQ__
#define TS_IF_AVX512 TS_IF_GLIBC_35
#else
#define TS_IF_AVX512(...)
#endif

/* For each size of vector in bytes, its part of a function's name in the x86-64 vector ABI. */
#define TS_ABI_double_16 "bN2"
#define TS_ABI_double_32 "dN4"
#define TS_ABI_double_64 "eN8"
#define TS_ABI_float_16 "bN4"
#define TS_ABI_float_32 "dN8"
#define TS_ABI_float_64 "eN16"
#define TS_ABI_1 "v_"
#define TS_ABI_2 "vv_"
#define TS_SYMBOL(bytes, count, type, name) "_ZGV" TS_ABI_##type##_##bytes TS_ABI_##count #name

#if defined(__AVX512F__)
#define TS_WIDTH 64
#define TS_FORMS(...) TS_WIDEST(64, __VA_ARGS__) TS_NARROW(32, __VA_ARGS__) TS_NARROW(16, __VA_ARGS__)
#elif defined(__AVX2__)
#define TS_WIDTH 32
#define TS_FORMS(...) TS_WIDEST(32, __VA_ARGS__) TS_NARROW(16, __VA_ARGS__)
#else
#define TS_WIDTH 16
#define TS_FORMS(...) TS_WIDEST(16, __VA_ARGS__)
#endif

#ifdef TS_SCALAR_CALLS_ONLY /* A unit that is not vectorised is compiled sooner without narrow forms. */
#undef TS_FORMS
#define TS_FORMS(...) TS_WIDEST_OF(TS_WIDTH, __VA_ARGS__)
#define TS_WIDEST_OF(...) TS_WIDEST(__VA_ARGS__)
#endif

/* A loop over so many points has none left over. The points beyond `count` repeat the first one,
   as numbers from nowhere could send a function down its slow path. */
#if defined(TS_HAS_VECTOR_CALLS)
#define TS_WHOLE_VECTORS(count, bytes) ((count) + TS_WIDTH / bytes - 1 & -(TS_WIDTH / bytes))
#else
#define TS_WHOLE_VECTORS(count, bytes) (count)
#endif
#define TS_COPY(array, row, count) __builtin_memcpy(array, row, (count) * sizeof array[0])
#define TS_PAD(array, count, bytes) ({                                                  \
    typedef __typeof__(array[0]) lanes                                                  \
        __attribute__((vector_size(TS_WIDTH / bytes * sizeof array[0]), aligned(1)));   \
    *(lanes *)(array + count) = array[0] - (lanes){0};                                  \
})

/* For the points that follow `count` which lie from `first` to `end`, if those share cache lines. */
TS_HELPER __attribute__((noinline)) void ts_prefetch_next(const void *first, const void *end, int64_t count) {
    uintptr_t bytes = (uintptr_t)end - (uintptr_t)first;
    for (uintptr_t k = 0; k < bytes && bytes <= 64 * count; k += 64) {
        __builtin_prefetch((char *)end + k, 0, 2);
        __asm__ volatile(""); /* Or gcc would take the function to do nothing. */
    }
}

/* As many bytes as lie from `first` to `end`, far enough beyond them to hide the time memory takes. */
TS_HELPER __attribute__((noinline)) void ts_prefetch_ahead(const void *first, const void *end) {
    for (uintptr_t k = 0; k < (uintptr_t)end - (uintptr_t)first; k += 64) {
        __builtin_prefetch((const void *)((uintptr_t)end + 4096 + k));
        __asm__ volatile("");
    }
}

#include "arg_extremes.h"

#define TS_EACH_1(a, b) a
#define TS_EACH_2(a, b) a, b

#define TS_WIDEST(bytes, count, type, name)                                          \
    typedef type ts_wide_##name __attribute__((vector_size(bytes)));                 \
    ts_wide_##name ts_widest_##name(TS_EACH_##count(ts_wide_##name, ts_wide_##name)) \
        __asm__(TS_SYMBOL(bytes, count, type, name));

/* The lanes of `a`, again and again to fill the widest vector. */
#define TS_REPEATED(a, name) ({                                  \
    ts_wide_##name wide;                                         \
    _Pragma("GCC unroll 16")                                     \
    for (int k = 0; k < sizeof wide / sizeof wide[0]; k++)       \
        wide[k] = a[k % (sizeof a / sizeof a[0])];               \
    wide;                                                        \
})

#define TS_NARROW(bytes, count, type, name)                                                       \
    typedef type ts_##name##bytes##_t __attribute__((vector_size(bytes)));                        \
    TS_LOCAL(ts_##name##bytes##_t, ts_##name##bytes, count, TS_SYMBOL(bytes, count, type, name)) { \
        union { ts_wide_##name all; ts_##name##bytes##_t first; } found = {                       \
            ts_widest_##name(TS_EACH_##count(TS_REPEATED(a, name), TS_REPEATED(b, name)))};       \
        return found.first;                                                                       \
    }

/* The head of a function that takes the place of `symbol` in this file. */
#define TS_LOCAL(type, function, count, symbol)                          \
    static type function(TS_EACH_##count(type, type)) __asm__(symbol);   \
    static __attribute__((used)) type function(TS_EACH_##count(type a, type b))

/* Subtracting a vector of zeros puts a number in every lane, and keeps the sign of a zero. */
#define TS_ROUTE(count, type, name)                                                     \
    __attribute__((simd("notinbranch"), const)) type name(TS_EACH_##count(type, type)); \
    TS_FORMS(count, type, name)                                                         \
    TS_LOCAL(type, ts_scalar_##name, count, #name) {                                    \
        ts_wide_##name zeros = {0};                                                     \
        return ts_widest_##name(TS_EACH_##count(a - zeros, b - zeros))[0];              \
    }

/* Defines `name` as `ts_pow` for vector loops in which all lanes have one exponent. A loop cannot
   branch and stay vectorised, but a vector function that it calls can. `libm` is routed already. */
#define TS_POWER(bytes, type, name, libm, root) TS_POWER_IN(bytes, type, name, libm, root)
#define TS_POWER_IN(bytes, type, name, libm, scalar)                                        \
    TS_LOCAL(ts_wide_##libm, ts_lanes_##name, 2, TS_SYMBOL(bytes, 2, type, name)) {         \
        type exponent = b[0];                                                               \
        if (exponent != (int)exponent && exponent != 0.5f) return ts_widest_##libm(a, b);   \
        if (exponent == 2) return a * a;                                                    \
        if (exponent == 1) return a;                                                        \
        if (exponent == 3) return a * (a * a);                                              \
        if (exponent == -1) return 1 / a;                                                   \
        if (exponent == 0) return 1 - b;                                                    \
        if (exponent != 0.5f) return ts_widest_##libm(a, b);                                \
        union { ts_wide_##libm all; type each[sizeof a / sizeof a[0]]; } lanes = {a};       \
        TS_PRAGMA(omp simd)                                                                 \
        for (int k = 0; k < sizeof a / sizeof a[0]; k++) lanes.each[k] = scalar(lanes.each[k], 0.5f); \
        return lanes.all;                                                                   \
    }                                                                                       \
    TS_ROUTE(2, type, name)

/* Defines `name` as `ts_fmod` for vector loops. Only a lane with a huge quotient goes to libm. */
#define TS_FMOD(bytes, type, name, f) TS_FMOD_IN(bytes, type, name, f)
#define TS_FMOD_IN(bytes, type, name, f)                                            \
    TS_ROUTE(2, type, name)                                                         \
    TS_LOCAL(ts_wide_##name, ts_lanes_##name, 2, TS_SYMBOL(bytes, 2, type, name)) { \
        enum { LANES = bytes / sizeof(type) };                                      \
        union { ts_wide_##name all; type each[LANES]; } x = {a}, y = {b}, rest;     \
        int64_t is_far = 0;                                                         \
        TS_PRAGMA(omp simd)                                                         \
        for (int k = 0; k < LANES; k++) rest.each[k] = ts_near_fmod##f(x.each[k], y.each[k]); \
        union { __typeof__(a != a) all; int64_t each[bytes / 8]; } far = {rest.all != rest.all}; \
        for (int k = 0; k < bytes / 8; k++) is_far |= far.each[k];                  \
        for (int k = 0; is_far && k < LANES; k++) rest.each[k] = ts_fmod##f(x.each[k], y.each[k]); \
        return rest.all;                                                            \
    }

#endif
