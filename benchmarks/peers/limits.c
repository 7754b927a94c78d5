/* The most that the machine does on all its cores: traffic to memory, and arithmetic. */
#include <stdint.h>

/* Loads and stores each element, `rounds` times. Each thread keeps to its own share. */
void update(double *x, int64_t length, int64_t rounds) {
#pragma omp parallel
    for (int64_t round = 0; round < rounds; round++) {
#pragma omp for simd schedule(static) nowait
        for (int64_t i = 0; i < length; i++) x[i] += 1.0;
    }
}

enum { LANES = 96 }; /* Enough independent chains to hide the latency, and few enough for registers. */

/* Makes `LANES` multiplications and as many additions in each of `rounds`, in each of `parts`. */
void compute(double *x, int64_t parts, int64_t rounds) {
#pragma omp parallel for
    for (int64_t part = 0; part < parts; part++) {
        double held[LANES];
        for (int k = 0; k < LANES; k++) held[k] = x[part * LANES + k];
        for (int64_t round = 0; round < rounds; round++)
#pragma GCC unroll 96
            for (int k = 0; k < LANES; k++) held[k] = held[k] * 0.999 + 0.001;
        for (int k = 0; k < LANES; k++) x[part * LANES + k] = held[k];
    }
}
