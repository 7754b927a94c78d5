/* Included by numbers.h: the gamma function's logarithm and its derivatives, as SciPy defines them.

   They compute in double precision. They have no loop, and no call in a branch, so that they vectorise.
   The polynomials are Chebyshev fits of the functions that their comments name. */

/* Three steps of Horner's rule. */
TS_INLINE double ts_horner(double s, double t, double a, double b, double c) {
#ifdef __FMA__
    return fma(fma(fma(s, t, a), t, b), t, c);
#else
    return ((s * t + a) * t + b) * t + c;
#endif
}

TS_INLINE double ts_sin_pi(double r) { /* For r from -1/2 to 1/2. */
    double u = r * r, s = 7.697826768224191e-07;
    s = ts_horner(s, u, -2.1903497074626018e-05, 0.0004662998161898394, -0.007370430505916944);
    s = ts_horner(s, u, 0.0821458865731029, -0.5992645293189447, 2.5501640398773007);
    return ((s * u - 5.167712780049969) * u + 3.141592653589793) * r;
}

TS_INLINE double ts_gammaln(double a) {
    double x = fabs(a), whole = rint(x), t = x - whole, factor = x, weight = x - 0.5, rest;
    if (x < 7.5) { /* By the recurrence to gammaln(2 + t), of which the fit is over t. */
        double s = 2.7475390051909663e-07 * t - 5.811277768921246e-07;
        s = ts_horner(s, t, 9.242852225162277e-07, -1.9743106888421067e-06, 4.3828545383846665e-06);
        s = ts_horner(s, t, -9.45628851510172e-06, 2.050601970174762e-05, -4.4923727564247656e-05);
        s = ts_horner(s, t, 9.945761692157133e-05, -0.00022315497746292723, 0.0005096695196526673);
        s = ts_horner(s, t, -0.0011927539009983087, 0.002890510330865901, -0.007385551028935545);
        s = ts_horner(s, t, 0.02058080842778338, -0.06735230105319563, 0.3224670334241132);
        rest = (s * t + 0.42278433509846713) * t;
        factor = whole == 0 ? x * (1 + x) : whole == 1 ? x : 1, weight = whole < 2 ? -1 : 1;
        factor *= (whole > 2 ? t + 2 : 1) * (whole > 3 ? t + 3 : 1) * (whole > 4 ? t + 4 : 1);
        factor *= (whole > 5 ? t + 5 : 1) * (whole > 6 ? t + 6 : 1);
    } else { /* Stirling's series. */
        double r = 1 / x, u = r * r, s = 43867. / 244188 * u - 3617. / 122400;
        s = (((s * u + 1. / 156) * u - 691. / 360360) * u + 1. / 1188) * u - 1. / 1680;
        rest = (((s * u + 1. / 1260) * u - 1. / 360) * u + 1. / 12) * r + 0.9189385332046728 - x;
    }
    double found = weight * log(factor) + rest, wave = 1;
    if (a < 0) wave = x < 0x1p-60 ? 1 : fabs(ts_sin_pi(t)) * x * 0.3183098861837907;
    double reflected = -log(wave) - found;
    return x == INFINITY ? a : a > -0x1p-60 ? found : t == 0 ? INFINITY : reflected;
}

TS_INLINE double ts_digamma(double a) {
    double x = a < 0 ? 1 - a : a, found = log(x);
    if (x < 8) { /* By the recurrence to f from 1 to 2. The fit is of f * digamma(f) / (f - root). */
        double whole = floor(x), f = whole == 1 ? x : x - whole + 1, t = f - 1.5;
        double s = 2.0651639995273118e-07;
        s = ts_horner(s, t, -5.1758163215571e-07, 1.092012498099367e-06, -2.745020735209861e-06);
        s = ts_horner(s, t, 7.000115165772718e-06, -1.7694365857968033e-05, 4.4925108689132856e-05);
        s = ts_horner(s, t, -0.00011492336176934886, 0.0002971386992203237, -0.0007808824168024009);
        s = ts_horner(s, t, 0.0021055245446859176, -0.005921836372897031, 0.017935099659918786);
        s = ts_horner(s, t, -0.06281369492029978, 0.31561474410964213, 1.4265838140477494);
        double above = s * (f - 1.4616321449683622 - 9.549995429965697e-17), below = f;
#define TS_ADD_STEP(k) /* One fraction gathers the steps, each of which is 1 / (f + k). */ \
    above = whole > k + 1 ? above * (f + k) + below : above, below *= whole > k + 1 ? f + k : 1
        TS_ADD_STEP(0), TS_ADD_STEP(1), TS_ADD_STEP(2), TS_ADD_STEP(3), TS_ADD_STEP(4), TS_ADD_STEP(5);
        found = (whole == 0 ? above * x - below : above) / (whole == 0 ? below * x : below);
    } else {
        double r = 1 / x, u = r * r, s = 43867. / 14364 * u - 3617. / 8160;
        s = (((s * u + 1. / 12) * u - 691. / 32760) * u + 1. / 132) * u - 1. / 240;
        found -= (((s * u + 1. / 252) * u - 1. / 120) * u + 1. / 12) * u + r / 2;
    }
    if (a < 0) {
        double r = a - rint(a);
        found -= r == 0 ? NAN : 3.141592653589793 * ts_sin_pi(0.5 - fabs(r)) / ts_sin_pi(r);
    }
    return a == 0 ? -1 / a : found;
}

/* The sum of `(x + k) ** -s` over all k from 0, for x > 0, by Euler and Maclaurin's formula. */
TS_HELPER double ts_hurwitz(double s, double x) {
    const double ratios[] = {1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730, 7. / 6, -3617. / 510};
    double sum = 0;
    for (int k = 0; k < 64 && x < 12 + s; k++, x++) sum += s == 2 ? 1 / (x * x) : pow(x, -s);
    double head = s == 2 ? 1 / x : pow(x, 1 - s), term = head / x * s / (2 * x);
    for (int k = 1; k <= 8; k++)
        sum += ratios[k - 1] * term, term *= (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * x * x);
    return sum + head / (2 * x) + head / (s - 1);
}

/* The derivative of digamma of a whole order from 1. A negative argument is reflected. */
TS_HELPER double ts_polygamma(double order, double a) {
    double s = order + 1, sign = fmod(s, 2) ? -1 : 1, r = a - rint(a), size = sign;
    for (int k = 2; k <= order && k < 172; k++) size *= k;
    if (!(a < 0)) return size * ts_hurwitz(s, a);
    double mirrored = ts_hurwitz(s, 1 - r) - ts_hurwitz(s, 1 - a);
    return size * (pow(r, -s) + ts_hurwitz(s, 1 + r) + sign * mirrored);
}
