// Each elementwise operation: its value, and its derivative for each input.
//
// op_value(inputs) is the result. op_dx(g, ...) is the gradient for input x, given the gradient g
// of the result. The parameters after g are what forward must keep: inputs, or the result `out`.
// minigrad/ops/elementwise.py lists the same operations; map.cl is the loop around them.

INLINE vec add_value(vec a, vec b) { return a + b; }
INLINE vec add_da(vec g) { return g; }
INLINE vec add_db(vec g) { return g; }

INLINE vec sub_value(vec a, vec b) { return a - b; }
INLINE vec sub_da(vec g) { return g; }
INLINE vec sub_db(vec g) { return -g; }

INLINE vec mul_value(vec a, vec b) { return a * b; }
INLINE vec mul_da(vec g, vec b) { return g * b; }
INLINE vec mul_db(vec g, vec a) { return g * a; }

INLINE vec neg_value(vec x) { return -x; }
INLINE vec neg_dx(vec g) { return -g; }

INLINE vec square_value(vec x) { return x * x; }
INLINE vec square_dx(vec g, vec x) { return g * 2 * x; }

INLINE vec cube_value(vec x) { return x * x * x; }
INLINE vec cube_dx(vec g, vec x) { return g * 3 * x * x; }

INLINE vec sign_value(vec x) { return TRUTH(x > 0) - TRUTH(x < 0); }
INLINE vec sign_dx(vec g) { return ZERO; }

INLINE vec abs_value(vec x) { return x <= 0 ? 0 - x : x; }
INLINE vec abs_dx(vec g, vec x) { return g * sign_value(x); }

// The comparisons are written out because fmax(NaN, 0) is 0, which would hide a NaN.
INLINE vec relu_value(vec x) { return x < 0 ? 0 : x; }
INLINE vec relu_dx(vec g, vec out) { return out <= 0 ? 0 : g; }

INLINE vec maximum_value(vec a, vec b) { return (a > b) | (a != a) ? a : b; }
INLINE vec maximum_da(vec g, vec a, vec b) { return a < b ? 0 : a == b ? g / 2 : g; }
INLINE vec maximum_db(vec g, vec a, vec b) { return b < a ? 0 : a == b ? g / 2 : g; }

INLINE vec minimum_value(vec a, vec b) { return (a < b) | (a != a) ? a : b; }
INLINE vec minimum_da(vec g, vec a, vec b) { return a > b ? 0 : a == b ? g / 2 : g; }
INLINE vec minimum_db(vec g, vec a, vec b) { return b > a ? 0 : a == b ? g / 2 : g; }

INLINE vec clamp_value(vec x, vec low, vec high) { return minimum_value(maximum_value(x, low), high); }
INLINE vec clamp_dx(vec g, vec x, vec low, vec high) { return (x >= low) & (x <= high) ? g : 0; }
INLINE vec clamp_dlow(vec g, vec x, vec low, vec high) { return (x < low) & (low < high) ? g : 0; }
INLINE vec clamp_dhigh(vec g, vec x, vec low, vec high) { return (x > high) | (high < low) ? g : 0; }

INLINE vec where_value(vec mask, vec a, vec b) { return mask != 0 ? a : b; }
INLINE vec where_da(vec g, vec mask) { return mask != 0 ? g : 0; }
INLINE vec where_db(vec g, vec mask) { return mask != 0 ? 0 : g; }

INLINE vec eq_value(vec a, vec b) { return TRUTH(a == b); }
INLINE vec ne_value(vec a, vec b) { return TRUTH(a != b); }
INLINE vec lt_value(vec a, vec b) { return TRUTH(a < b); }
INLINE vec le_value(vec a, vec b) { return TRUTH(a <= b); }
INLINE vec gt_value(vec a, vec b) { return TRUTH(a > b); }
INLINE vec ge_value(vec a, vec b) { return TRUTH(a >= b); }

#if FLOATING

INLINE vec div_value(vec a, vec b) { return a / b; }
INLINE vec div_da(vec g, vec b) { return g / b; }
INLINE vec div_db(vec g, vec a, vec b) { return -g * (a / b / b); }

// x^0 is flat in x, and 0^y is flat in y, though the general formulas give NaN there.
INLINE vec pow_value(vec a, vec b) { return pow(a, b); }
INLINE vec pow_da(vec g, vec a, vec b) { return b == 0 ? 0 : g * b * pow(a, b - 1); }
INLINE vec pow_db(vec g, vec a, vec b) { return (a == 0) & (b >= 0) ? 0 : g * pow(a, b) * logarithm(a); }

INLINE vec exp_value(vec x) { return exponential(x); }
INLINE vec exp_dx(vec g, vec out) { return g * out; }

INLINE vec log_value(vec x) { return logarithm(x); }
INLINE vec log_dx(vec g, vec x) { return g / x; }

INLINE vec log10_value(vec x) { return log10(x); }
INLINE vec log10_dx(vec g, vec x) { return g / (x * CONSTANT(2.302585092994046)); }

INLINE vec log1p_value(vec x) { return log1p(x); }
INLINE vec log1p_dx(vec g, vec x) { return g / (1 + x); }

INLINE vec sqrt_value(vec x) { return sqrt(x); }
INLINE vec sqrt_dx(vec g, vec out) { return g / (2 * out); }

INLINE vec rsqrt_value(vec x) { return 1 / sqrt(x); }
INLINE vec rsqrt_dx(vec g, vec out) { return -g * out * out * out / 2; }

INLINE vec sin_value(vec x) { return sin(x); }
INLINE vec sin_dx(vec g, vec x) { return g * cos(x); }

INLINE vec cos_value(vec x) { return cos(x); }
INLINE vec cos_dx(vec g, vec x) { return -g * sin(x); }

INLINE vec tanh_value(vec x) { return hyperbolic_tangent(x); }
INLINE vec tanh_dx(vec g, vec out) { return g * (1 - out * out); }

INLINE vec sigmoid_value(vec x) { return 1 / (1 + exponential(-x)); }
INLINE vec sigmoid_dx(vec g, vec out) { return g * out * (1 - out); }

// erf' = 2 / sqrt(pi) e^(-x^2)
INLINE vec erf_value(vec x) { return erf(x); }
INLINE vec erf_dx(vec g, vec x) { return g * CONSTANT(1.1283791670955126) * exponential(-x * x); }

// GELU is x Phi(x), where Phi is the normal distribution function and phi its density.
INLINE vec normal_cdf(vec x) { return (1 + erf(x * CONSTANT(0.7071067811865476))) / 2; }
INLINE vec normal_pdf(vec x) { return CONSTANT(0.3989422804014327) * exponential(-x * x / 2); }
INLINE vec gelu_value(vec x) { return x * normal_cdf(x); }
INLINE vec gelu_dx(vec g, vec x) { return g * (normal_cdf(x) + x * normal_pdf(x)); }

// Its tanh form puts (1 + tanh(u / 2)) / 2 = sigmoid(u) for Phi, with u = A x + B x^3.
#define GELU_A CONSTANT(1.5957691216057308)
#define GELU_B CONSTANT(0.07135481627260025)
INLINE vec gelu_gate(vec x) { return sigmoid_value(x * (GELU_A + GELU_B * x * x)); }
INLINE vec gelu_tanh_value(vec x) { return x * gelu_gate(x); }
INLINE vec gelu_tanh_dx(vec g, vec x) {
    vec s = gelu_gate(x);
    return g * (s + x * s * (1 - s) * (GELU_A + 3 * GELU_B * x * x));
}

// Booleans reach these as 0 and 1, inside `fuse`.
INLINE vec bitwise_and_value(vec a, vec b) { return a * b; }
INLINE vec bitwise_or_value(vec a, vec b) { return TRUTH(a + b != 0); }
INLINE vec bitwise_xor_value(vec a, vec b) { return TRUTH(a != b); }

#define TRUNCATED_REMAINDER(a, b) fmod(a, b)
#define TRUNCATED_QUOTIENT(a, b) (b == 0 ? a / b : rint((a - fmod(a, b)) / b))

#else  // integers

// By squaring. A negative power truncates to 0, unless the base is 1 or -1.
INLINE vec pow_value(vec a, vec b) {
    vec result = (b < 0) & (a != 1) & (a != -1) ? ZERO : ONE;
    for (int bit = 0; bit < 8 * sizeof(real) - 1; bit++, a *= a)
        result *= (b >> bit & 1) != 0 ? a : 1;
    return result;
}

INLINE vec bitwise_and_value(vec a, vec b) { return a & b; }
INLINE vec bitwise_or_value(vec a, vec b) { return a | b; }
INLINE vec bitwise_xor_value(vec a, vec b) { return a ^ b; }

// The host has refused b = 0. b = -1 is kept from the divider, which traps on MIN / -1.
#define TRUNCATED_REMAINDER(a, b) (a % (b == -1 ? 1 : b))
#define TRUNCATED_QUOTIENT(a, b) (b == -1 ? -a : a / (b == -1 ? 1 : b))

#endif

// C divides towards zero and Python downwards. They differ when the remainder has the wrong sign.
INLINE vec overshot(vec a, vec b) {
    vec left = TRUNCATED_REMAINDER(a, b);
    return TRUTH(((left < 0) & (b > 0)) | ((left > 0) & (b < 0)));
}

INLINE vec floor_divide_value(vec a, vec b) { return TRUNCATED_QUOTIENT(a, b) - overshot(a, b); }
INLINE vec floor_divide_da(vec g) { return ZERO; }
INLINE vec floor_divide_db(vec g) { return ZERO; }

INLINE vec remainder_value(vec a, vec b) { return TRUNCATED_REMAINDER(a, b) + (overshot(a, b) != 0 ? b : 0); }
INLINE vec remainder_da(vec g) { return g; }
INLINE vec remainder_db(vec g, vec a, vec b) { return -g * floor_divide_value(a, b); }
