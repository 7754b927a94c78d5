/* Calls of `scipy.special` that take long: shared among threads, and `kv` in vectors. */
#ifndef TS_SPECIAL_CALLS_H
#define TS_SPECIAL_CALLS_H

/* The loop's context is two routines: the real loop, and a Python function. That tells whether SciPy
   ignores its errors, which is a setting that other threads would not see. */
static __attribute__((noinline, unused)) ts_status ts_apply_special(ts_call *call, ts_application *job) {
    const ts_routine *routines = job->loop.context;
    double work = job->work;
    for (int axis = 0; axis < job->outer_axes; axis++) work *= job->lengths[axis];
    ts_slot ignores = {0};
    if (work > 1e5 && !call->is_worker) call->call_builtin(call, routines + 1, "i", NULL, &ignores);
    job->loop = routines[0], job->grain = ignores.i ? 16 : 0;
    return ts_apply(call, job);
}

/* ---- The Bessel function K, by Temme's methods: of the orders mu and mu + 1, where mu lies within
   1/2 of 0, and then by the recurrence. The lanes of a vector do not affect each other. ---- */

enum { TS_K_LANES = 8, TS_K_RANGES = 5 };
typedef double ts_k_vector __attribute__((vector_size(8 * TS_K_LANES)));
#define TS_EACH_LANE(j) for (int j = 0; j < TS_K_LANES; j++)

/* Points that wait for a vector to fill. All lie in one range of x. */
typedef struct {
    ts_k_vector order, x;
    double *results[TS_K_LANES];
    int count;
} ts_k_queue;

/* One of NumPy's loops, in place. */
static void ts_k_map(const ts_routine *loop, ts_k_vector *values) {
    loop->function((char *[]){(char *)values, (char *)values}, (intptr_t[]){TS_K_LANES}, (intptr_t[]){8, 8}, loop->context);
}

/* The power series, for x up to 2. `odd` and `even` are fits of those parts of 1 / gamma(1 - mu). */
static void ts_k_series(const ts_routine *log, const ts_routine *exp, const ts_k_vector *given, ts_k_vector *k) {
    ts_k_vector mu = given[0], x = given[1], u = mu * mu, logarithm = x / 2;
    ts_k_vector odd = (-4.939580133523849e-09 * u - 1.1335045480626792e-06) * u + 2.01349556850396e-05;
    odd = ((odd * u + 0.00021524166229467653) * u - 0.007218943245911072) * u + 0.04219773455552084;
    odd = (odd * u + 0.042002635034095515) * u - 0.5772156649015329;
    ts_k_vector even = (-2.0057089361510917e-07 * u - 1.2525583573659133e-06) * u + 0.00012805072001014693;
    even = ((even * u - 0.0011651676431973738) * u - 0.009621971524607897) * u + 0.16653861138218928;
    even = (even * u - 0.6558780715202527) * u + 1;
    ts_k_map(log, &logarithm);
    ts_k_vector e = -mu * logarithm, up = e, s = e * e;
    ts_k_map(exp, &up);
    ts_k_vector down = 1 / up, sinh_over_e = (up - down) / (2 * e), near = 1 + s * (1. / 210);
    for (int n = 12; n > 0; n -= 2) near = 1 + near * s * (1. / (n * (n + 1)));
    TS_EACH_LANE(j) sinh_over_e[j] = s[j] < 0.25 ? near[j] : sinh_over_e[j];
    ts_k_vector plus = even - mu * odd, minus = even + mu * odd, both = 1 / (plus * minus);
    ts_k_vector f = both * (odd * (up + down) / 2 - even * sinh_over_e * logarithm);
    ts_k_vector p = up * minus * both / 2, q = down * plus * both / 2, square = x * x / 4;
    k[0] = f, k[1] = p;
    for (double n = 1; n <= 13; n++) {
        ts_k_vector step = square / (n * (n * n - u));
        f = (n * f + p + q) * step, p *= (n + mu) * step, q *= (n - mu) * step;
        k[0] += f, k[1] += p - n * f;
    }
    k[1] *= 2 / x;
}

/* Times exp(x), for x from 2, by the backward recurrence of the confluent function U. */
static void ts_k_backward(int depth, const ts_k_vector *given, ts_k_vector *k) {
    ts_k_vector mu = given[0], x = given[1], u = mu * mu, later = {0}, z = later + 1e-150, sum = z, root;
    for (double n = depth; n > 0; n--) {
        ts_k_vector earlier = 2 * (n + x) * z - ((n + 0.5) * (n + 0.5) - u) * later;
        later = z, z = earlier, sum = z + ((n - 0.5) * (n - 0.5) - u) * (1 / n) * sum;
    }
    ts_k_vector ratio = 1.5707963267948966 / x;
    TS_EACH_LANE(j) root[j] = __builtin_sqrt(ratio[j]);
    k[0] = root * z / sum;
    k[1] = k[0] * (0.5 + mu + x + (u - 0.25) * later / z) / x;
}

/* SciPy's own loop, which also reports the errors. */
static void ts_k_by_scipy(const ts_routine *loop, double order, double x, double *result) {
    loop->function((char *[]){(char *)&order, (char *)&x, (char *)result}, (intptr_t[]){1}, (intptr_t[]){0, 0, 0}, loop->context);
}

static void ts_k_flush(const ts_routine *routines, bool is_scaled, int range, ts_k_queue *queue) {
    static const int depths[TS_K_RANGES] = {0, 96, 66, 40, 22};
    for (int j = queue->count; j < TS_K_LANES; j++) queue->order[j] = 0, queue->x[j] = queue->x[0];
    ts_k_vector whole = queue->order + 0x1p52 - 0x1p52, given[] = {queue->order - whole, queue->x}, k[2];
    ts_k_vector factor = is_scaled ? queue->x : -queue->x, twice = 2 / queue->x;
    if (range) ts_k_backward(depths[range], given, k);
    else ts_k_series(routines + 1, routines + 2, given, k);
    if (is_scaled != (range > 0)) ts_k_map(routines + 2, &factor), k[0] *= factor, k[1] *= factor;
    for (int j = 0; j < queue->count; j++) {
        double lower = k[0][j], upper = k[1][j], next;
        for (int n = 1; n <= whole[j]; n++)
            next = lower + (given[0][j] + n) * twice[j] * upper, lower = upper, upper = next;
        *queue->results[j] = lower;
        if (!(lower < 1e290)) ts_k_by_scipy(routines, queue->order[j], queue->x[j], queue->results[j]);
    }
    queue->count = 0;
}

/* An inner loop of `kv`, or of `kve` if a second length is 1. Its context is SciPy's loop, which
   takes the extreme points, and NumPy's loops of `log` and `exp`. */
static __attribute__((unused)) void ts_bessel_k(char **data, const intptr_t *lengths, const intptr_t *strides,
                                                void *routines) {
    ts_k_queue queues[TS_K_RANGES];
    for (int range = 0; range < TS_K_RANGES; range++) queues[range].count = 0;
    for (intptr_t at = 0; at < lengths[0]; at++) {
        double order = __builtin_fabs(*(double *)(data[0] + at * strides[0])), x = *(double *)(data[1] + at * strides[1]);
        double *result = (double *)(data[2] + at * strides[2]);
        if (!(order <= 64 && x > 1e-100 && x < 600)) {
            ts_k_by_scipy(routines, order, x, result);
            continue;
        }
        int range = (x > 2) + (x > 3) + (x > 6) + (x > 16);
        ts_k_queue *queue = queues + range;
        queue->order[queue->count] = order, queue->x[queue->count] = x, queue->results[queue->count] = result;
        if (++queue->count == TS_K_LANES) ts_k_flush(routines, lengths[1] == 1, range, queue);
    }
    for (int range = 0; range < TS_K_RANGES; range++)
        if (queues[range].count) ts_k_flush(routines, lengths[1] == 1, range, queues + range);
}

#endif
