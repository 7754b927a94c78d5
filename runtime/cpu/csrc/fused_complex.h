/* Included by exact.h for float and for double: complex arithmetic that rounds as NumPy's vector
   loops do on a processor with fused multiply-adds. See emit/complex_formulas.py. */
TS_INLINE TS_COMPLEX TS(ts_fused_product)(TS_COMPLEX a, TS_COMPLEX b) {
    return TS(ts_make)(TS(fma)(a.re, b.re, -(a.im * b.im)), TS(fma)(a.re, b.im, a.im * b.re));
}

TS_INLINE TS_REAL TS(ts_fused_magnitude)(TS_COMPLEX z) {
    TS_REAL x = TS(fabs)(z.re), y = TS(fabs)(z.im), large = x > y ? x : y, small = x > y ? y : x;
    TS_REAL ratio = small / large, size = TS(sqrt)(TS(fma)(ratio, ratio, 1)) * large;
    return (x == INFINITY) | (y == INFINITY) ? INFINITY : x + y == 0 ? 0 : size;
}
