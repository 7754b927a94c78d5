/* The time loops of two workloads in plain C; drivers.py prepares their arguments. */
#include <stdint.h>

void propagate(double *fields, const double *c2, const double *damp, const double *wavelet,
               const int64_t *src, const int64_t *rec, double *traces, double inverse_h2,
               int64_t nz, int64_t nx, int64_t steps, int64_t sources, int64_t receivers,
               int64_t threads) {
    for (int64_t step = 0; step < steps; step++) {
        const double *p = fields + step % 2 * nz * nx;
        double *out = fields + (1 - step % 2) * nz * nx; /* holds the step before, undamped */
#pragma omp parallel for num_threads(threads)
        for (int64_t i = 2; i < nz - 2; i++) {
#pragma omp simd
            for (int64_t k = i * nx + 2; k < (i + 1) * nx - 2; k++) {
                double near = p[k - nx] + p[k + nx] + p[k - 1] + p[k + 1];
                double far = p[k - 2 * nx] + p[k + 2 * nx] + p[k - 2] + p[k + 2];
                double lap = (-5.0 * p[k] + 4.0 / 3.0 * near - 1.0 / 12.0 * far) * inverse_h2;
                out[k] = (2.0 * p[k] - damp[k] * out[k] + c2[k] * lap) * damp[k];
            }
        }
        for (int64_t s = 0; s < sources; s++) {
            int64_t k = src[2 * s] * nx + src[2 * s + 1];
            out[k] += c2[k] * wavelet[step] * damp[k];
        }
        for (int64_t r = 0; r < receivers; r++)
            traces[step * receivers + r] = out[rec[2 * r] * nx + rec[2 * r + 1]];
    }
}

void march(double *restrict value, double *restrict frontier, double *restrict scratch,
           const double *s, const double *payoff, const double *diffusion, const double *rates,
           double dt, double strike, int64_t size, int64_t steps) {
    double *gain = scratch, *x = scratch + size;
    for (int64_t n = steps - 1; n >= 0; n--) {
        double r = rates[n], theta = n >= steps - 2 ? 1.0 : 0.5, g = 0.0, y = strike, edge = 0.0;
        for (int64_t i = 1; i < size - 1; i++) {
            double a = dt * (diffusion[i] - 0.5 * r * i), c = dt * (diffusion[i] + 0.5 * r * i);
            double b = -dt * (2 * diffusion[i] + r);
            double change = a * value[i - 1] + b * value[i] + c * value[i + 1];
            double inverse = 1 / (1 - theta * b - theta * a * g);
            gain[i] = g = theta * c * inverse;
            x[i] = y = (value[i] + (1 - theta) * change + theta * a * y) * inverse;
        }
        y = 0.0;
        for (int64_t i = size - 2; i > 0; i--) {
            value[i] = y = x[i] + gain[i] * y;
            if (payoff[i] > 0 && y < payoff[i]) {
                value[i] = payoff[i];
                edge = s[i] > edge ? s[i] : edge;
            }
        }
        frontier[n] = edge;
    }
}
