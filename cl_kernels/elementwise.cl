// Each elementwise operation: its value, and its derivative for each input.
//
// op_value(inputs) is the result. op_dx(g, ...) is the gradient for input x, given the gradient g
// of the result. The parameters after g are what forward must keep: inputs, or the result `out`.
// Where that gradient is g itself, as in a + b, there is no function and no kernel.
// map.cl is the kernel around them.
//
// `real` is the type to compute in: float, double, int or long. What makes sense only for floats
// stands under `#if FLOATING`. The tuned kernels compile the same lines for SIMD vectors, which is
// why they choose with `?:` and never with `if`, and join conditions with & and |.

// The operations of minigrad/core/elementwise.py.

static real add_value(real a, real b) { return a + b; }

static real sub_value(real a, real b) { return a - b; }
static real sub_db(real g) { return -g; }

static real mul_value(real a, real b) { return a * b; }
static real mul_da(real g, real b) { return g * b; }
static real mul_db(real g, real a) { return g * a; }

static real neg_value(real x) { return -x; }
static real neg_dx(real g) { return -g; }

// The comparisons are written out because fmax(NaN, 0) is 0, which would hide a NaN.
static real relu_value(real x) { return x < 0 ? 0 : x; }
static real relu_dx(real g, real out) { return out <= 0 ? 0 : g; }

static real gate_value(real a, real b) { return b <= 0 ? 0 : a; }
static real gate_da(real g, real b) { return b <= 0 ? 0 : g; }
static real gate_db(real g) { return 0; }

#if FLOATING

static real div_value(real a, real b) { return a / b; }
static real div_da(real g, real b) { return g / b; }
static real div_db(real g, real a, real b) { return -g * (a / b / b); }

static real exp_value(real x) { return exp(x); }
static real exp_dx(real g, real out) { return g * out; }

static real log_value(real x) { return log(x); }
static real log_dx(real g, real x) { return g / x; }

// From here on, tanh rounds to 1. A driver's own may stop short of that, and the slope never be 0.
#define TANH_SATURATES (REAL_BITS == 64 ? 20 : 10)
static real tanh_value(real x) { return x > TANH_SATURATES ? 1 : x < -TANH_SATURATES ? -1 : tanh(x); }
static real tanh_dx(real g, real out) { return g * (1 - out * out); }

#endif

// Those of minigrad/ops/elementary.py.

static real square_value(real x) { return x * x; }
static real square_dx(real g, real x) { return g * 2 * x; }

static real cube_value(real x) { return x * x * x; }
static real cube_dx(real g, real x) { return g * 3 * x * x; }

static real sign_value(real x) { return x > 0 ? (real)1 : x < 0 ? (real)-1 : (real)0; }
static real sign_dx(real g) { return 0; }

static real abs_value(real x) { return x <= 0 ? 0 - x : x; }
static real abs_dx(real g, real x) { return g * sign_value(x); }

static real maximum_value(real a, real b) { return (a > b) | (a != a) ? a : b; }
static real maximum_da(real g, real a, real b) { return a < b ? 0 : a == b ? g / 2 : g; }
static real maximum_db(real g, real a, real b) { return b < a ? 0 : a == b ? g / 2 : g; }

static real minimum_value(real a, real b) { return (a < b) | (a != a) ? a : b; }
static real minimum_da(real g, real a, real b) { return a > b ? 0 : a == b ? g / 2 : g; }
static real minimum_db(real g, real a, real b) { return b > a ? 0 : a == b ? g / 2 : g; }

static real clamp_value(real x, real low, real high) { return minimum_value(maximum_value(x, low), high); }
static real clamp_dx(real g, real x, real low, real high) { return (x >= low) & (x <= high) ? g : 0; }
static real clamp_dlow(real g, real x, real low, real high) { return (x < low) & (low < high) ? g : 0; }
static real clamp_dhigh(real g, real x, real low, real high) { return (x > high) | (high < low) ? g : 0; }

static real hardtanh_value(real x, real low, real high) { return x <= low ? low : x >= high ? high : x; }
static real hardtanh_dx(real g, real x, real low, real high) { return (x <= low) | (x >= high) ? 0 : g; }
static real hardtanh_dlow(real g, real x, real low) { return x <= low ? g : 0; }
static real hardtanh_dhigh(real g, real x, real low, real high) { return (x > low) & (x >= high) ? g : 0; }

static real where_value(real mask, real a, real b) { return mask != 0 ? a : b; }
static real where_da(real g, real mask) { return mask != 0 ? g : 0; }
static real where_db(real g, real mask) { return mask != 0 ? 0 : g; }

static real leak_value(real mask, real x, real slope) { return mask != 0 ? x : slope * x; }
static real leak_dx(real g, real mask, real slope) { return mask != 0 ? g : slope * g; }
static real leak_dslope(real g, real mask, real x) { return mask != 0 ? 0 : g * x; }

static real eq_value(real a, real b) { return a == b ? (real)1 : (real)0; }
static real ne_value(real a, real b) { return a != b ? (real)1 : (real)0; }
static real lt_value(real a, real b) { return a < b ? (real)1 : (real)0; }
static real le_value(real a, real b) { return a <= b ? (real)1 : (real)0; }
static real gt_value(real a, real b) { return a > b ? (real)1 : (real)0; }
static real ge_value(real a, real b) { return a >= b ? (real)1 : (real)0; }

// A whole number is its own floor. rint takes a half to the even side, as Python does.
#if FLOATING
#define WHOLE(round, x) round(x)
#else
#define WHOLE(round, x) x
#endif
static real floor_value(real x) { return WHOLE(floor, x); }
static real floor_dx(real g) { return 0; }
static real ceil_value(real x) { return WHOLE(ceil, x); }
static real ceil_dx(real g) { return 0; }
static real round_value(real x) { return WHOLE(rint, x); }
static real round_dx(real g) { return 0; }
static real trunc_value(real x) { return WHOLE(trunc, x); }
static real trunc_dx(real g) { return 0; }

#if FLOATING

static real trunc_divide_value(real a, real b) { return trunc(a / b); }
static real trunc_divide_da(real g) { return 0; }
static real trunc_divide_db(real g) { return 0; }

// Counting from the nearer end makes both ends exact.
static real lerp_value(real a, real b, real t) { return 2 * t < 1 ? a + t * (b - a) : b - (1 - t) * (b - a); }
static real lerp_da(real g, real t) { return g * (1 - t); }
static real lerp_db(real g, real t) { return g * t; }
static real lerp_dt(real g, real a, real b) { return g * (b - a); }

// x^0 is flat in x, and 0^y is flat in y, though the general formulas give NaN there.
static real pow_value(real a, real b) { return pow(a, b); }
static real pow_da(real g, real a, real b) { return b == 0 ? 0 : g * b * pow(a, b - 1); }
static real pow_db(real g, real a, real b) { return (a == 0) & (b >= 0) ? 0 : g * pow(a, b) * log(a); }

static real expm1_value(real x) { return expm1(x); }
static real expm1_dx(real g, real out) { return g * (out + 1); }

static real log2_value(real x) { return log2(x); }
static real log2_dx(real g, real x) { return g / (x * CONSTANT(0.6931471805599453)); }

static real log10_value(real x) { return log10(x); }
static real log10_dx(real g, real x) { return g / (x * CONSTANT(2.302585092994046)); }

static real log1p_value(real x) { return log1p(x); }
static real log1p_dx(real g, real x) { return g / (1 + x); }

static real pow_half_value(real x) { return sqrt(x); }
static real pow_half_dx(real g, real x) { return g / 2 / sqrt(x); }

static real pow_minus_half_value(real x) { return 1 / sqrt(x); }
static real pow_minus_half_dx(real g, real x) { return -g / 2 / (x * sqrt(x)); }

static real pow_minus_one_value(real x) { return 1 / x; }
static real pow_minus_one_dx(real g, real x) { return -g / x / x; }

static real smooth_abs_value(real x, real r) { return abs_value(x) < r ? x * x / (2 * r) : abs_value(x) - r / 2; }
static real smooth_abs_dx(real g, real x, real r) { return g * clamp_value(x / r, -1, 1); }
static real smooth_abs_dr(real g, real x, real r) { return -g * square_value(clamp_value(x / r, -1, 1)) / 2; }

static real sqrt_value(real x) { return sqrt(x); }
static real sqrt_dx(real g, real out) { return g / (2 * out); }

static real root_value(real x) { return sqrt(x); }
static real root_dx(real g, real out) { return out == 0 ? 0 : g / (2 * out); }

static real rsqrt_value(real x) { return 1 / sqrt(x); }
static real rsqrt_dx(real g, real out) { return -g * out * out * out / 2; }

static real sin_value(real x) { return sin(x); }
static real sin_dx(real g, real x) { return g * cos(x); }

static real cos_value(real x) { return cos(x); }
static real cos_dx(real g, real x) { return -g * sin(x); }

static real tan_value(real x) { return tan(x); }
static real tan_dx(real g, real out) { return g * (1 + out * out); }

static real asin_value(real x) { return asin(x); }
static real asin_dx(real g, real x) { return g / sqrt(1 - x * x); }

static real acos_value(real x) { return acos(x); }
static real acos_dx(real g, real x) { return -g / sqrt(1 - x * x); }

static real atan_value(real x) { return atan(x); }
static real atan_dx(real g, real x) { return g / (1 + x * x); }

// The origin has no angle. As in PyTorch, the slope there is 0.
static real atan2_value(real a, real b) { return atan2(a, b); }
static real atan2_da(real g, real a, real b) { return a * a + b * b == 0 ? 0 : g * b / (a * a + b * b); }
static real atan2_db(real g, real a, real b) { return a * a + b * b == 0 ? 0 : -g * a / (a * a + b * b); }

static real sinh_value(real x) { return sinh(x); }
static real sinh_dx(real g, real x) { return g * cosh(x); }

static real cosh_value(real x) { return cosh(x); }
static real cosh_dx(real g, real x) { return g * sinh(x); }

static real asinh_value(real x) { return asinh(x); }
static real asinh_dx(real g, real x) { return g / sqrt(x * x + 1); }

static real acosh_value(real x) { return acosh(x); }
static real acosh_dx(real g, real x) { return g / sqrt(x * x - 1); }

static real atanh_value(real x) { return atanh(x); }
static real atanh_dx(real g, real x) { return g / (1 - x * x); }

static real sigmoid_value(real x) { return 1 / (1 + exp(-x)); }
static real sigmoid_dx(real g, real out) { return g * out * (1 - out); }

static real silu_value(real x) { return x * sigmoid_value(x); }
static real silu_dx(real g, real x) { return g * sigmoid_value(x) * (1 + x * (1 - sigmoid_value(x))); }

static real elu_value(real x, real alpha) { return x > 0 ? x : alpha * expm1(x); }
static real elu_dx(real g, real x, real alpha) { return x > 0 ? g : g * alpha * exp(x); }
static real elu_dalpha(real g, real x) { return x > 0 ? 0 : g * expm1(x); }

static real rescale_value(real x, real centre, real scale, real shift) { return (x - centre) * scale + shift; }
static real rescale_dx(real g, real scale) { return g * scale; }
static real rescale_dcentre(real g, real scale) { return -g * scale; }
static real rescale_dscale(real g, real x, real centre) { return g * (x - centre); }

// log(1 + e^x), written so that exp cannot overflow.
static real softplus_value(real x) { return relu_value(x) + log1p(exp(-abs_value(x))); }
static real softplus_dx(real g, real x) { return g * sigmoid_value(x); }

// The loss for a probability p and a label y. As in PyTorch, it stays finite when p is 0 or 1.
static real bounded(real log_p) { return maximum_value(log_p, -100); }
static real log_loss_value(real p, real y) { return (y - 1) * bounded(log1p(-p)) - y * bounded(log(p)); }
static real log_loss_dp(real g, real p, real y) { return g * (p - y) / maximum_value(p * (1 - p), CONSTANT(1e-12)); }
static real log_loss_dy(real g, real p) { return g * (log(1 - p) - log(p)); }

// The same for p = sigmoid(x). It is softplus(x) - x y, with the large terms cancelled by hand.
static real logit_loss_value(real x, real y) { return (x > 0 ? 1 - y : -y) * x + log1p(exp(-abs_value(x))); }
static real logit_loss_dx(real g, real x, real y) { return g * (sigmoid_value(x) - y); }
static real logit_loss_dy(real g, real x) { return -g * x; }

// erf' = 2 / sqrt(pi) e^(-x^2)
static real erf_value(real x) { return erf(x); }
static real erf_dx(real g, real x) { return g * CONSTANT(1.1283791670955126) * exp(-x * x); }

// GELU is x Phi(x), where Phi is the normal distribution function and phi its density.
// Both are written in x / sqrt(2), so that the compiler can share one exp between them.
#define OVER_ROOT_2 CONSTANT(0.7071067811865476)
static real normal_cdf(real x) { return erfc(-x * OVER_ROOT_2) / 2; }
static real normal_pdf(real x) { return erf_dx(OVER_ROOT_2 / 2, -x * OVER_ROOT_2); }
static real gelu_value(real x) { return x * normal_cdf(x); }
static real gelu_dx(real g, real x) { return g * (normal_cdf(x) + x * normal_pdf(x)); }

// Its tanh form puts (1 + tanh(u / 2)) / 2 = sigmoid(u) for Phi, with u = A x + B x^3.
#define GELU_A CONSTANT(1.5957691216057308)
#define GELU_B CONSTANT(0.07135481627260025)
static real gelu_gate(real x) { return sigmoid_value(x * (GELU_A + GELU_B * x * x)); }
static real gelu_tanh_value(real x) { return x * gelu_gate(x); }
static real gelu_tanh_dx(real g, real x) {
    real s = gelu_gate(x);
    return g * (s + x * s * (1 - s) * (GELU_A + 3 * GELU_B * x * x));
}

// Booleans reach these as 0 and 1, inside `fuse`.
static real bitwise_and_value(real a, real b) { return a * b; }
static real bitwise_or_value(real a, real b) { return a + b != 0 ? (real)1 : (real)0; }
static real bitwise_xor_value(real a, real b) { return a != b ? (real)1 : (real)0; }

#define TRUNCATED_REMAINDER(a, b) fmod(a, b)
#define TRUNCATED_QUOTIENT(a, b) (b == 0 ? a / b : rint((a - fmod(a, b)) / b))

#else  // integers

// By squaring. A negative power truncates to 0, unless the base is 1 or -1.
static real pow_value(real a, real b) {
    real result = (b < 0) & (a != 1) & (a != -1) ? (real)0 : (real)1;
    for (int bit = 0; bit < REAL_BITS - 1; bit++, a *= a)
        result *= (b >> bit & 1) != 0 ? a : 1;
    return result;
}

static real bitwise_and_value(real a, real b) { return a & b; }
static real bitwise_or_value(real a, real b) { return a | b; }
static real bitwise_xor_value(real a, real b) { return a ^ b; }

// The host has refused b = 0. b = -1 is kept from the divider, which traps on MIN / -1.
#define TRUNCATED_REMAINDER(a, b) (a % (b == -1 ? 1 : b))
#define TRUNCATED_QUOTIENT(a, b) (b == -1 ? -a : a / (b == -1 ? 1 : b))

#endif

// C divides towards zero and Python downwards. They differ when the remainder has the wrong sign.
static real overshot(real a, real b) {
    real left = TRUNCATED_REMAINDER(a, b);
    return ((left < 0) & (b > 0)) | ((left > 0) & (b < 0)) ? (real)1 : (real)0;
}

static real floor_divide_value(real a, real b) { return TRUNCATED_QUOTIENT(a, b) - overshot(a, b); }
static real floor_divide_da(real g) { return 0; }
static real floor_divide_db(real g) { return 0; }

static real remainder_value(real a, real b) { return TRUNCATED_REMAINDER(a, b) + (overshot(a, b) != 0 ? b : 0); }
static real remainder_db(real g, real a, real b) { return -g * floor_divide_value(a, b); }
