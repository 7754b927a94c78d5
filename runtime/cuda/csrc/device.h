/* What numbers.h and the kernels need on a GPU. NVRTC has no standard headers. */
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long long uint64_t;

#define INT64_C(number) number##LL
#define INT32_MAX 2147483647
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MIN (-9223372036854775807LL - 1)
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)

#define TS_DEVICE
#define TS_INLINE static __device__ __forceinline__
#define TS_HELPER static __device__

/* The scalar in the 16-byte cell number `k`. */
#define TS_CELL(type, cells, k) (*(type *)((cells) + 2 * (int64_t)(k)))

TS_INLINE bool ts_fits(__int128 exact) { return exact == (int64_t)exact; }
#define __builtin_add_overflow(a, b, result) !ts_fits((__int128)(a) + (b))
#define __builtin_sub_overflow(a, b, result) !ts_fits((__int128)(a) - (b))
#define __builtin_mul_overflow(a, b, result) !ts_fits((__int128)(a) * (b))
#define __builtin_constant_p(value) false
#define copysign(a, b) copysign((double)(a), (double)(b)) /* As in C, which has no overloads. */
#define __builtin_popcountll __popcll

#include "numbers.h"

/* ---- Writes that several threads may make to one element ---- */

template <class T> TS_INLINE void ts_atomic_add(T *element, T value) { atomicAdd(element, value); }

TS_INLINE void ts_atomic_add(int64_t *element, int64_t value) {
    atomicAdd((uint64_t *)element, (uint64_t)value);
}

/* `*element = change(*element)` as one step, by swapping the eight bytes that hold the element. */
template <class T, class Change> TS_INLINE void ts_atomic_update(T *element, Change change) {
    uint64_t *word = (uint64_t *)((uint64_t)element & ~7ULL), seen = *word, before;
    int at = ((uint64_t)element & 7) / sizeof(T);
    do {
        union { uint64_t bits; T parts[8 / sizeof(T)]; } after = {before = seen};
        after.parts[at] = change(after.parts[at]);
        seen = atomicCAS(word, before, after.bits);
    } while (seen != before);
}
