/* exp, log, pow and tanh for AVX-512, in place of libmvec's. Those gather from tables in memory, and
   leave their vectors for an underflow or a zero. Here a table is two registers, and no lane is
   computed apart.

   TS_OWN defines the widest form of a function, and vectors.h leads all calls to that. */
#if defined(TS_HAS_VECTOR_CALLS) && defined(__AVX512DQ__) && !defined(TS_HAS_NO_KERNELS)

typedef double ts_doubles __attribute__((vector_size(64)));
typedef long long ts_words __attribute__((vector_size(64)));
typedef int ts_ints __attribute__((vector_size(64)));
typedef float ts_floats __attribute__((vector_size(64)));

/* <immintrin.h> takes longer to compile than most programs. A 4 asks for the usual rounding. */
#define TS_ALL(number) ((number) - (ts_doubles){0})
#define TS_FMA(a, b, c) __builtin_ia32_vfmaddpd512_mask(TS_ALL(a), TS_ALL(b), TS_ALL(c), -1, 4)
#define TS_LANEWISE(name, ...) __builtin_ia32_##name##pd512_mask(__VA_ARGS__, TS_ALL(0), -1, 4)
#define TS_COMPARE(a, how, b) __builtin_ia32_cmppd512_mask(TS_ALL(a), TS_ALL(b), TS_##how, -1, 4)
#define TS_WHERE(mask, a, b) __builtin_ia32_blendmpd_512_mask(TS_ALL(b), TS_ALL(a), mask)
#define TS_IS(a, classes) __builtin_ia32_fpclasspd512_mask(a, classes, -1)
#define TS_SIGN(a) ((ts_words)(a) & INT64_MIN)
#define TS_SIZE(a) ((ts_doubles)((ts_words)(a) & INT64_MAX))
#define TS_LOOK_UP(table, index) __builtin_shuffle(table[0], table[1], index) /* Modulo 16. */

enum { TS_EQUAL, TS_BELOW };
enum { TS_NANS = 0x81, TS_ZEROS = 0x06, TS_INFINITIES = 0x18, TS_NEGATIVES = 0x40 };
enum { TS_SPECIAL_BASES = TS_NANS | TS_ZEROS | TS_INFINITIES | TS_NEGATIVES };

/* A number in two parts, of which the second is what rounding has left of the first. */
typedef struct { ts_doubles high, low; } ts_twofold;

/* 2^(j / 16) */
static const ts_doubles ts_roots_of_2[2] = {
    {0x1p+0, 0x1.0b5586cf9890fp+0, 0x1.172b83c7d517bp+0, 0x1.2387a6e756238p+0,
     0x1.306fe0a31b715p+0, 0x1.3dea64c123422p+0, 0x1.4bfdad5362a27p+0, 0x1.5ab07dd485429p+0},
    {0x1.6a09e667f3bcdp+0, 0x1.7a11473eb0187p+0, 0x1.8ace5422aa0dbp+0, 0x1.9c49182a3f09p+0,
     0x1.ae89f995ad3adp+0, 0x1.c199bdd85529cp+0, 0x1.d5818dcfba487p+0, 0x1.ea4afa2a490dap+0},
};
static const ts_doubles ts_roots_of_2_low[2] = {
    {0, 0x1.8a62e4adc610bp-54, -0x1.19041b9d78a76p-55, 0x1.9b07eb6c70573p-54,
     0x1.6f46ad23182e4p-55, 0x1.ada0911f09ebcp-55, 0x1.d4397afec42e2p-56, 0x1.6324c054647adp-54},
    {-0x1.bdd3413b26456p-54, -0x1.41577ee04992fp-55, 0x1.6e9f156864b27p-54, 0x1.c7c46b071f2bep-56,
     0x1.7a1cd345dcc81p-54, 0x1.11065895048ddp-55, 0x1.2ed02d75b3707p-55, -0x1.e9c23179c2893p-54},
};

/* -log(1 + j / 16) and log(2). The high parts are multiples of 2^-42, so their sums are exact. */
static const ts_doubles ts_logarithms[2] = {
    {0, -0x1.f0a30c0118p-5, -0x1.e27076e2bp-4, -0x1.5ff3070a7ap-3,
     -0x1.c8ff7c79aap-3, -0x1.1675cababap-2, -0x1.4618bc21c6p-2, -0x1.739d7f6bbdp-2},
    {-0x1.9f323ecbfap-2, -0x1.c8ff7c79aap-2, -0x1.f128f5fafp-2, -0x1.0be72e42528p-1,
     -0x1.1e85f5e704p-1, -0x1.307d7334f1p-1, -0x1.41d8fe8467p-1, -0x1.52a2d265bc8p-1},
};
static const ts_doubles ts_logarithms_low[2] = {
    {0, 0x1.d599e83368e91p-45, 0x1.a342c2af0003cp-45, 0x1.8586f183bebf2p-44,
     0x1.7794f689f8434p-45, -0x1.8380e731f55c4p-44, 0x1.3d82f484c84ccp-46, -0x1.a7389314feb5p-52},
    {0x1.ed03525ca2643p-44, 0x1.7794f689f8434p-44, -0x1.bb2cd720ec44cp-44, -0x1.415b4c4bdd99fp-44,
     -0x1.a07bd8b34be7cp-46, -0x1.7c3f6b2143eadp-46, -0x1.5732325e617a3p-44, 0x1.2a88c41ba8752p-44},
};
#define TS_LOG_2 0x1.62e42fefa38p-1
#define TS_LOG_2_LOW 0x1.ef35793c76730p-45

#define TS_FAR 1100 /* Beyond this, exp is 0 or infinite. */

/* exp(x + low) is (high + low) * 2^floor(*n) of the result. `n` is the multiple of 1/16 that leaves
   the smallest r = x - n log(2), and Taylor's series gives exp(r). */
TS_INLINE ts_twofold ts_exp_in_parts(ts_doubles x, const ts_doubles *low, ts_doubles *n) {
    ts_doubles shifted = TS_FMA(x, 1 / (TS_LOG_2 + TS_LOG_2_LOW), 0x1.8p48); /* It ends in 16 n. */
    *n = shifted - 0x1.8p48;
    ts_doubles r = TS_FMA(*n, -TS_LOG_2, x);
    r = low ? r + TS_FMA(*n, -TS_LOG_2_LOW, *low) : TS_FMA(*n, -TS_LOG_2_LOW, r);
    ts_doubles r2 = r * r, root = TS_LOOK_UP(ts_roots_of_2, (ts_words)shifted);
    ts_doubles series = TS_FMA(r2, TS_FMA(r, 1. / 5040, 1. / 720), TS_FMA(r, 1. / 120, 1. / 24));
    series = TS_FMA(r2, TS_FMA(r2, series, TS_FMA(r, 1. / 6, 1. / 2)), r);
    return (ts_twofold){root, TS_FMA(root, series, TS_LOOK_UP(ts_roots_of_2_low, (ts_words)shifted))};
}

/* The minimum and the maximum give their second operand if that is NaN. */
TS_INLINE ts_doubles ts_exp_of_sum(ts_doubles x, const ts_doubles *low) {
    ts_doubles n, near = TS_LANEWISE(max, TS_ALL(-TS_FAR), TS_LANEWISE(min, TS_ALL(TS_FAR), x));
    ts_twofold parts = ts_exp_in_parts(near, low, &n);
    return TS_LANEWISE(scalef, parts.high + parts.low, n);
}

/* log(x) is base + log(1 + r) for a positive finite x. Its mantissa times a reciprocal of five bits
   is 1 + r exactly, with |r| about 1/32 at most. */
TS_INLINE ts_twofold ts_log_base(ts_doubles x, ts_doubles *r) {
    ts_doubles mantissa = TS_LANEWISE(getmant, x, 4); /* From 1 to 2, without a sign. */
    ts_doubles inverse = __builtin_ia32_rcp14pd512_mask(mantissa, mantissa, -1) + 0x1.8p47 - 0x1.8p47;
    ts_doubles n = TS_LANEWISE(getexp, x) - TS_LANEWISE(getexp, inverse);
    ts_words index = (ts_words)inverse >> 48;
    *r = TS_FMA(mantissa, inverse, -1);
    return (ts_twofold){TS_FMA(n, TS_LOG_2, TS_LOOK_UP(ts_logarithms, index)),
                        TS_FMA(n, TS_LOG_2_LOW, TS_LOOK_UP(ts_logarithms_low, index))};
}

/* The last step looks up the results for NaN, zero, infinity and negative numbers. */
TS_INLINE ts_doubles ts_own_log(ts_doubles x) {
    ts_doubles r;
    ts_twofold base = ts_log_base(x, &r);
    ts_doubles r2 = r * r, r4 = r2 * r2;
    ts_doubles series = TS_FMA(r2, TS_FMA(r, 1. / 9, -1. / 8), TS_FMA(r, 1. / 7, -1. / 6));
    series = TS_FMA(r4, TS_FMA(r, 1. / 11, -1. / 10), series);
    series = TS_FMA(r4, series, TS_FMA(r2, TS_FMA(r, 1. / 5, -1. / 4), TS_FMA(r, 1. / 3, -1. / 2)));
    ts_doubles usual = base.high + (r + TS_FMA(r2, series, base.low));
    return __builtin_ia32_fixupimmpd512_mask(usual, x, 0x03530422 + (ts_words){0}, 0, -1, 4);
}

/* The same to about 63 bits, by keeping what the first two terms lose to rounding. */
TS_INLINE ts_twofold ts_log_in_parts(ts_doubles x) {
    ts_doubles r;
    ts_twofold base = ts_log_base(x, &r);
    ts_doubles r2 = r * r, r4 = r2 * r2, linear = base.high + r, high = TS_FMA(r2, -0.5, linear);
    ts_doubles dropped = (base.high - linear + r) + TS_FMA(r, -0.5 * r, linear - high);
    ts_doubles series = TS_FMA(r2, TS_FMA(r, -1. / 10, 1. / 9), TS_FMA(r, -1. / 8, 1. / 7));
    series = TS_FMA(r4, TS_FMA(r, -1. / 12, 1. / 11), series);
    series = TS_FMA(r4, series, TS_FMA(r2, TS_FMA(r, -1. / 6, 1. / 5), TS_FMA(r, -1. / 4, 1. / 3)));
    return (ts_twofold){high, TS_FMA(r2 * r, series, dropped + base.low)};
}

/* Corrects `power`, which is |x|^y where x and y are finite and x is not zero, as C requires. */
TS_INLINE ts_doubles ts_special_powers(ts_doubles x, ts_doubles y, ts_doubles power) {
    ts_doubles growth = y * (TS_SIZE(x) - 1), half = y * 0.5;
    ts_doubles limit = TS_WHERE(TS_COMPARE(growth, BELOW, 0), 0, (double)INFINITY);
    limit = TS_WHERE(TS_COMPARE(TS_SIZE(x), EQUAL, 1), 1, limit);
    power = TS_WHERE(TS_IS(x, TS_ZEROS | TS_INFINITIES) | TS_IS(y, TS_INFINITIES), limit, power);
    int is_whole = TS_COMPARE(__builtin_ia32_rndscalepd_mask(y, 8, y, -1, 4), EQUAL, y);
    int is_even = TS_COMPARE(__builtin_ia32_rndscalepd_mask(half, 8, y, -1, 4), EQUAL, half);
    power = TS_WHERE(is_whole & ~is_even, (ts_doubles)((ts_words)power | TS_SIGN(x)), power);
    int is_nan = TS_IS(x, TS_NANS) | TS_IS(y, TS_NANS) | (TS_IS(x, TS_NEGATIVES) & ~is_whole);
    return TS_WHERE(TS_IS(y, TS_ZEROS) | TS_COMPARE(x, EQUAL, 1), 1, TS_WHERE(is_nan, (double)NAN, power));
}

TS_INLINE ts_doubles ts_own_pow(ts_doubles x, ts_doubles y) {
    ts_twofold parts = ts_log_in_parts(x);
    ts_doubles logarithm = parts.high + parts.low, product = y * logarithm;
    ts_doubles low = TS_FMA(y, parts.high - logarithm + parts.low, TS_FMA(y, logarithm, -product));
    low = TS_WHERE(TS_COMPARE(TS_SIZE(product), BELOW, TS_FAR), low, 0);
    ts_doubles power = ts_exp_of_sum(product, &low);
    int is_special = TS_IS(x, TS_SPECIAL_BASES) | TS_IS(y, TS_NANS | TS_INFINITIES);
    return __builtin_expect(is_special, 0) ? ts_special_powers(x, y, power) : power;
}

/* e / (e + 2) for e = exp(2 |x|) - 1. From 20 on that is 1. */
TS_INLINE ts_doubles ts_own_tanh(ts_doubles x) {
    ts_doubles n, size = TS_LANEWISE(min, TS_ALL(20), TS_SIZE(x));
    ts_twofold parts = ts_exp_in_parts(size + size, 0, &n);
    ts_doubles scale = TS_LANEWISE(scalef, TS_ALL(1), n);
    ts_doubles grown = TS_FMA(parts.low, scale, TS_FMA(parts.high, scale, -1));
    return (ts_doubles)((ts_words)(grown / (grown + 2)) | TS_SIGN(x));
}

TS_INLINE ts_doubles ts_own_exp(ts_doubles x) { return ts_exp_of_sum(x, 0); }

/* ---- The same ways for floats, which need fewer terms. ---- */

#define TS_ALLF(number) ((number) - (ts_floats){0})
#define TS_FMAF(a, b, c) __builtin_ia32_vfmaddps512_mask(TS_ALLF(a), TS_ALLF(b), TS_ALLF(c), -1, 4)
#define TS_LANEWISEF(name, ...) __builtin_ia32_##name##ps512_mask(__VA_ARGS__, TS_ALLF(0), -1, 4)
#define TS_ISF(a, classes) __builtin_ia32_fpclassps512_mask(a, classes, -1)
#define TS_LOG_2F 0x1.62e4p-1f
#define TS_LOG_2_LOWF 0x1.7f7d1cp-20f
#define TS_FARF 200.f

static const ts_floats ts_roots_of_2f = {
    0x1p+0, 0x1.0b5586p+0, 0x1.172b84p+0, 0x1.2387a6p+0, 0x1.306fep+0, 0x1.3dea64p+0,
    0x1.4bfdaep+0, 0x1.5ab07ep+0, 0x1.6a09e6p+0, 0x1.7a1148p+0, 0x1.8ace54p+0, 0x1.9c4918p+0,
    0x1.ae89fap+0, 0x1.c199bep+0, 0x1.d5818ep+0, 0x1.ea4afap+0,
};
static const ts_floats ts_roots_of_2_lowf = {
    0, 0x1.9f3122p-25, -0x1.c15742p-27, 0x1.ceac48p-25, 0x1.4636e2p-25, 0x1.824684p-25,
    -0x1.593abcp-25, -0x1.5bd5ecp-27, 0x1.9fcef4p-26, -0x1.829fdp-25, 0x1.15506ep-27, 0x1.51f848p-27,
    -0x1.a94b14p-26, -0x1.3d56b2p-27, -0x1.822dbcp-27, 0x1.52486cp-27,
};
/* The high parts are multiples of 2^-16. */
static const ts_floats ts_logarithmsf = {
    0, -0x1.f0ap-5, -0x1.e27p-4, -0x1.5ffp-3, -0x1.c9p-3, -0x1.1674p-2,
    -0x1.4618p-2, -0x1.739cp-2, -0x1.9f34p-2, -0x1.c9p-2, -0x1.f128p-2, -0x1.0be8p-1,
    -0x1.1e86p-1, -0x1.307ep-1, -0x1.41d8p-1, -0x1.52a2p-1,
};
static const ts_floats ts_logarithms_lowf = {
    0, -0x1.86008cp-20, -0x1.db8abcp-22, -0x1.83853cp-18, 0x1.070cacp-20, -0x1.cababap-18,
    -0x1.78438cp-19, -0x1.7f6bbep-18, 0x1.c13406p-18, 0x1.070cacp-19, -0x1.ebf5ep-19, 0x1.a37b5ap-18,
    0x1.431f7ep-22, 0x1.19961ep-18, -0x1.fd08cep-18, -0x1.a4cb78p-18,
};

TS_INLINE ts_floats ts_exp_of_sumf(ts_floats x, const ts_floats *low) {
    x = TS_LANEWISEF(max, TS_ALLF(-TS_FARF), TS_LANEWISEF(min, TS_ALLF(TS_FARF), x));
    ts_floats shifted = TS_FMAF(x, 1 / (TS_LOG_2F + TS_LOG_2_LOWF), 0x1.8p19f), n = shifted - 0x1.8p19f;
    ts_floats r = TS_FMAF(n, -TS_LOG_2F, x);
    r = low ? r + TS_FMAF(n, -TS_LOG_2_LOWF, *low) : TS_FMAF(n, -TS_LOG_2_LOWF, r);
    ts_floats series = TS_FMAF(r * r, TS_FMAF(r, TS_FMAF(r, 1.f / 24, 1.f / 6), 1.f / 2), r);
    ts_floats root = __builtin_shuffle(ts_roots_of_2f, (ts_ints)shifted);
    ts_floats rest = TS_FMAF(root, series, __builtin_shuffle(ts_roots_of_2_lowf, (ts_ints)shifted));
    return TS_LANEWISEF(scalef, root + rest, n);
}

TS_INLINE ts_floats ts_own_expf(ts_floats x) { return ts_exp_of_sumf(x, 0); }

TS_INLINE ts_floats ts_special_powersf(ts_floats x, ts_floats y, ts_floats power) {
    union { ts_floats all; float __attribute__((vector_size(32))) half[2]; } a = {x}, b = {y}, c = {power};
#define TS_WIDENED(floats) __builtin_ia32_cvtps2pd512_mask(floats.half[k], TS_ALL(0), -1, 4)
    for (int k = 0; k < 2; k++) {
        ts_doubles wide = ts_special_powers(TS_WIDENED(a), TS_WIDENED(b), TS_WIDENED(c));
        c.half[k] = __builtin_ia32_cvtpd2ps512_mask(wide, c.half[k], -1, 4);
    }
    return c.all;
}

TS_INLINE ts_floats ts_own_powf(ts_floats x, ts_floats y) {
    ts_floats mantissa = TS_LANEWISEF(getmant, x, 4);
    ts_floats inverse = __builtin_ia32_rcp14ps512_mask(mantissa, mantissa, -1) + 0x1.8p18f - 0x1.8p18f;
    ts_floats n = TS_LANEWISEF(getexp, x) - TS_LANEWISEF(getexp, inverse), r = TS_FMAF(mantissa, inverse, -1);
    ts_floats base = TS_FMAF(n, TS_LOG_2F, __builtin_shuffle(ts_logarithmsf, (ts_ints)inverse >> 19));
    ts_floats rest = TS_FMAF(n, TS_LOG_2_LOWF, __builtin_shuffle(ts_logarithms_lowf, (ts_ints)inverse >> 19));
    ts_floats r2 = r * r, linear = base + r;
    ts_floats series = TS_FMAF(r2, TS_FMAF(r, -1.f / 6, 1.f / 5), TS_FMAF(r, -1.f / 4, 1.f / 3));
    rest = TS_FMAF(r2, TS_FMAF(r, series, -0.5f), base - linear + r + rest);
    ts_floats logarithm = linear + rest, product = y * logarithm;
    ts_floats low = TS_FMAF(y, linear - logarithm + rest, TS_FMAF(y, logarithm, -product));
    low = TS_LANEWISEF(max, TS_LANEWISEF(min, low, TS_ALLF(1)), TS_ALLF(-1)); /* Only far out is it large. */
    ts_floats power = ts_exp_of_sumf(product, &low);
    int is_special = TS_ISF(x, TS_SPECIAL_BASES) | TS_ISF(y, TS_NANS | TS_INFINITIES);
    return __builtin_expect(is_special, 0) ? ts_special_powersf(x, y, power) : power;
}

/* A program has one copy of each, from the units with its kernels. */
#define TS_OWN(count, type, name)                                                     \
    __attribute__((weak, visibility("hidden"))) ts_##type##s ts_widest_own_##name(    \
        TS_EACH_##count(ts_##type##s, ts_##type##s)) __asm__(TS_SYMBOL(64, count, type, name)); \
    ts_##type##s ts_widest_own_##name(TS_EACH_##count(ts_##type##s a, ts_##type##s b)) { \
        return ts_own_##name(TS_EACH_##count(a, b));                                  \
    }

#else
#define TS_OWN(count, type, name)
#endif
