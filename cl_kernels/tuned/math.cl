// exp, log, tanh, erf and their kin in plain arithmetic, so that they inline and run on whole vectors.
// All but erfc are within 4 ulp over all of float32. float64 uses the driver's own functions.

// A driver's own functions for 512 bits crash if its compiler does not know that the processor has
// them (see `overrates_itself` in drivers.py). These take their place.
#if OVERRATED && FLOATING && WIDTH * REAL_BITS == 512
#define OF_ONE(f) __attribute__((overloadable)) vec f(vec x) { return (vec)(f(x.lo), f(x.hi)); }
#define OF_TWO(f) __attribute__((overloadable)) vec f(vec a, vec b) { return (vec)(f(a.lo, b.lo), f(a.hi, b.hi)); }
OF_ONE(floor) OF_ONE(ceil) OF_ONE(rint) OF_ONE(trunc) OF_ONE(sqrt) OF_TWO(pow) OF_TWO(fmod) OF_ONE(erf) OF_ONE(erfc)
OF_ONE(exp) OF_ONE(expm1) OF_ONE(log) OF_ONE(log2) OF_ONE(log10) OF_ONE(log1p)
OF_ONE(sin) OF_ONE(cos) OF_ONE(tan) OF_ONE(asin) OF_ONE(acos) OF_ONE(atan) OF_TWO(atan2)
OF_ONE(sinh) OF_ONE(cosh) OF_ONE(tanh) OF_ONE(asinh) OF_ONE(acosh) OF_ONE(atanh)
#endif

// In PoCL's sin, cos and tan of a vector, one large angle gives the small ones beside it wrong
// results. A vector that holds one goes lane by lane.
#if FLOATING && WIDTH > 1
#define LARGE_ANGLE 0x1p23f  // from here on, the driver reduces an angle by another method
#define OF_ANGLES(name, f)                                                                   \
    INLINE vec name(vec x) {                                                                 \
        Lanes angles = {x}, sizes = {x < 0 ? -x : x};                                        \
        bool all_small = true;                                                               \
        UNROLLED(l, WIDTH) all_small &= sizes.each[l] < LARGE_ANGLE;                         \
        if (all_small) return f(x);                                                          \
        _Pragma("nounroll") for (int l = 0; l < WIDTH; l++) angles.each[l] = f(angles.each[l]); \
        return angles.all;                                                                   \
    }
OF_ANGLES(sine, sin) OF_ANGLES(cosine, cos) OF_ANGLES(tangent, tan)
#undef sin
#undef cos
#undef tan
#define sin sine
#define cos cosine
#define tan tangent
#endif

#if REAL_IS_FLOAT
typedef VECTOR(int) bits;
#define AS_BITS PASTE(as_, VECTOR(int))
#define AS_FLOAT PASTE(as_, VECTOR(float))

// ln 2 in two pieces. The first has so few bits that n * LN2_HIGH is exact.
#define LN2_HIGH 0.693359375f
#define LN2_LOW -2.12194440e-4f
// Near 1.5 * 2^23 floats are one apart, so adding it rounds, and leaves the integer in the low bits.
#define ROUNDER 12582912.0f

INLINE vec two_to_the(bits n) { return AS_FLOAT((n + 127) << 23); }

// Writes x as n ln 2 + r with |r| <= ln 2 / 2. Returns e^r - 1, from its Taylor series.
INLINE vec exp_remainder(vec x, bits *n) {
    vec shifted = x * M_LOG2E_F + ROUNDER;
    *n = AS_BITS(shifted) - AS_BITS((vec)ROUNDER);
    vec whole = shifted - ROUNDER;
    vec r = x - whole * LN2_HIGH - whole * LN2_LOW;
    vec q = r * r;  // taking the terms in pairs makes the chain of dependent steps shorter
    vec tail = (1 / 24.0f + r * (1 / 120.0f)) + q * (1 / 720.0f + r * (1 / 5040.0f));
    return r + q * ((1 / 2.0f + r * (1 / 6.0f)) + q * tail);
}

// e^x = 2^n e^r. Scaling in two halves lets the result overflow, or be denormal, by itself.
INLINE vec exponential(vec x) {
    bits n;
    vec rest = exp_remainder(x > 89 ? 89 : x < -104 ? 0 : x, &n), half_way = two_to_the(n >> 1);
    return x < -104 ? 0 : (half_way + half_way * rest) * two_to_the(n - (n >> 1));
}

// e^x - 1 = 2^n (e^r - 1) + (2^n - 1). It is halved on the way, because n may be 128.
INLINE vec exponential_less_one(vec x) {
    bits n;
    vec rest = exp_remainder(x > 89 ? 89 : x < -20 ? -20 : x, &n), scale = two_to_the(n - 1);
    return 2 * (scale * rest + (scale - 0.5f));
}

// tanh |x| = m / (m + 2) with m = e^(2|x|) - 1, which keeps its precision near zero.
INLINE vec hyperbolic_tangent(vec x) {
    bits n, sign = AS_BITS(x) & INT_MIN;
    vec size = AS_FLOAT(AS_BITS(x) ^ sign);
    vec rest = exp_remainder(size > 10 ? 20 : 2 * size, &n);
    vec m = two_to_the(n) * rest + (two_to_the(n) - 1);
    return AS_FLOAT(AS_BITS(m / (m + 2)) | sign);
}

// x = 2^n m with m in [0.71, 1.41), and log m = 2 (s + s^3/3 + s^5/5 + ...) for s = (m-1) / (m+1).
INLINE vec logarithm(vec x) {
    bits normal = AS_BITS(x < FLT_MIN ? x * 0x1p23f : x);
    bits exponent = (normal - AS_BITS((vec)M_SQRT1_2_F)) >> 23;
    vec m = AS_FLOAT(normal - (exponent << 23));
    vec n = AS_FLOAT(exponent + AS_BITS((vec)ROUNDER)) - ROUNDER - 23 * TRUTH(x < FLT_MIN);
    vec s = (m - 1) / (m + 1), q = s * s;
    vec series = 2 * s + s * q * (2 / 3.0f + q * (2 / 5.0f + q * (2 / 7.0f + q * (2 / 9.0f))));
    vec ordinary = n * LN2_HIGH + (series + n * LN2_LOW);
    return x == 0 ? -INFINITY : x < 0 ? NAN : x < INFINITY ? ordinary : x;
}

// The second term makes up for what was lost in rounding 1 + x.
INLINE vec logarithm_of_one_plus(vec x) {
    vec sum = 1 + x;
    return logarithm(sum) + (sum > 0 && sum < INFINITY ? (x - (sum - 1)) / sum : 0);
}

// Two polynomials, each fitted for the least worst error: erf(x) / x in x^2 up to 1, and from there
// log(1 - erf x) in x - 1. From 4 on, erf rounds to 1.
INLINE vec error_function(vec x) {
    vec size = x < 0 ? -x : x, q = x * x, t = size > 4 ? 3 : size - 1;
    vec inner = -0.37612626f + q * (0.112836003f + q * (-0.0268544443f + q * (0.00518953335f + q * (-0.000802082184f + q * 7.88904727e-5f))));
    vec tail = -0.0415006988f + t * (0.00989090838f + t * (-0.00182617386f + t * 0.000185576529f));
    vec outer = 1 - exponential(-1.84960556f + t * (-2.6389668f + t * (-0.84311831f + t * tail)));
    return size < 1 ? x + x * (0.128379167f + q * inner) : x < 0 ? -outer : outer;
}

// erfc |x| = e^(-x^2) times a fitted polynomial in t. The error is under 5e-7, which serves GELU,
// and is less work than erf.
INLINE vec complementary_error(vec x) {
    vec t = 1 / (1 + 0.48f * (x < 0 ? -x : x)), q = t * t;
    vec high = (0.538213004f - t * 0.404830317f) + q * 0.0900889998f;
    vec tail = exponential(-x * x) * t * ((0.271678594f + t * 0.258013039f) + q * ((0.316962155f - t * 0.070125451f) + q * high));
    return x < 0 ? 2 - tail : tail;
}

#undef erf
#undef erfc
#undef exp
#undef expm1
#undef log
#undef log1p
#undef tanh
#define erf error_function
#define erfc complementary_error
#define exp exponential
#define expm1 exponential_less_one
#define log logarithm
#define log1p logarithm_of_one_plus
#define tanh hyperbolic_tangent
#endif
