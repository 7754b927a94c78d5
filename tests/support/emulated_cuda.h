/* Enough of CUDA for the host compiler: threads run one after another, in either order. */
#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __popcll __builtin_popcountll

static struct { unsigned x; } blockIdx, blockDim, threadIdx;

#define UNARY(name) extern "C" { double name(double); float name##f(float); }
#define BINARY(name) extern "C" { double name(double, double); float name##f(float, float); }
UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) UNARY(sqrt) UNARY(cbrt)
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(erf) UNARY(erfc)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(sinh) UNARY(cosh) UNARY(tanh)
UNARY(asin) UNARY(acos) UNARY(atan) UNARY(asinh) UNARY(acosh) UNARY(atanh)
BINARY(pow) BINARY(fmod) BINARY(copysign) BINARY(hypot) BINARY(atan2) BINARY(nextafter)
extern "C" { double ldexp(double, int); float ldexpf(float, int); }

static float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }

template <class T> static void atomicAdd(T *address, T value) { *address += value; }
template <class T> static void atomicMax(T *address, T value) {
    if (value > *address) *address = value;
}
template <class T> static T atomicCAS(T *address, T expected, T value) {
    T old = *address;
    if (old == expected) *address = value;
    return old;
}

struct Argument { void *at; unsigned long size; };

template <class T> static T take(Argument *&next, bool &fits) {
    fits &= next->size == sizeof(T);
    return *(T *)next++->at;
}

template <class... T> struct Grid {
    /* A constructor, because the arguments in its braces are evaluated from left to right. */
    Grid(void (*kernel)(T...), long grid, long block, bool backwards, bool &fits, T... values) {
        for (long k = 0; fits && k < grid * block; k++) {
            long thread = backwards ? grid * block - 1 - k : k;
            blockDim.x = block, blockIdx.x = thread / block, threadIdx.x = thread % block;
            kernel(values...);
        }
    }
};

template <class... T>
static bool run(void (*kernel)(T...), int grid, int block, bool backwards, int count, Argument *next) {
    bool fits = count == sizeof...(T);
    if (fits) Grid<T...>{kernel, grid, block, backwards, fits, take<T>(next, fits)...};
    return fits;
}

#define EXPORT(name)                                                                           \
    extern "C" int run_##name(int grid, int block, int backwards, int count, Argument *next) { \
        return run(name, grid, block, backwards, count, next);                                 \
    }
