// One optimizer step for one element of a parameter p with gradient g. map.cl is the kernel.
// The parameter and its state come as pointers, and are changed in place.

// Without decay the weight is left out altogether: it may be infinite, and 0 * inf is NaN.
static real decayed(real g, real p, real l2) { return l2 != 0 ? g + l2 * p : g; }

// A moving average of g^2. The small factor goes in first, so that a huge g does not overflow.
static real mean_square(real old, real g, real rate) { return (1 - rate) * old + rate * g * g; }

static void sgd_step(real *p, real g, real lr, real l2) { *p -= lr * decayed(g, *p, l2); }

// The velocity is a decaying sum of gradients. The step follows it, or with Nesterov's variant
// (look_ahead = 1) follows where it will be next.
static void momentum_step(real *p, real *velocity, real g, real lr, real l2, real momentum, real look_ahead) {
    g = decayed(g, *p, l2);
    *velocity = momentum * *velocity + g;
    *p -= lr * (look_ahead != 0 ? g + momentum * *velocity : *velocity);
}

// m and v are moving averages of g and g^2. They start at zero, and the host folds the correction
// for that into lr and unbias. Adam decays weights through l2, AdamW through shrink.
static void adam_step(real *p, real *m, real *v, real g,
                      real lr, real l2, real shrink, real m_rate, real v_rate, real unbias, real eps) {
    g = decayed(g, *p, l2);
    *m += m_rate * (g - *m);
    *v = mean_square(*v, g, v_rate);
    *p = shrink * *p - lr * *m / (sqrt(*v) * unbias + eps);
}

// The same, but it divides by the most that v has ever been.
static void amsgrad_step(real *p, real *m, real *v, real *most, real g,
                         real lr, real l2, real shrink, real m_rate, real v_rate, real unbias, real eps) {
    real as_adam = *p;
    adam_step(&as_adam, m, v, g, lr, l2, shrink, m_rate, v_rate, unbias, eps);
    *most = *most > *v ? *most : *v;
    *p = shrink * *p - lr * *m / (sqrt(*most) * unbias + eps);
}

// Divides g by the root of v: for Adagrad the sum of g^2 (keep = rate = 1), for RMSprop its average.
static void scaled_step(real *p, real *v, real g, real lr, real l2, real keep, real rate, real eps) {
    g = decayed(g, *p, l2);
    *v = keep * *v + rate * g * g;
    *p -= lr * (g / (sqrt(*v) + eps));
}

// The same, with the scaled gradient going into a velocity.
static void rmsprop_step(real *p, real *v, real *velocity, real g,
                         real lr, real l2, real keep, real rate, real eps, real momentum) {
    real downhill = 0;
    scaled_step(&downhill, v, decayed(g, *p, l2), 1, 0, keep, rate, eps);
    *velocity = momentum * *velocity - downhill;
    *p -= lr * *velocity;
}

// u is a moving average of the squared steps.
static void adadelta_step(real *p, real *v, real *u, real g, real lr, real l2, real rate, real eps) {
    g = decayed(g, *p, l2);
    *v = mean_square(*v, g, rate);
    real delta = sqrt(*u + eps) / sqrt(*v + eps) * g;
    *u = mean_square(*u, delta, rate);
    *p -= lr * delta;
}

// Adam with the maximum norm: u is the largest recent |g|, each discounted by keep for every step since.
static void adamax_step(real *p, real *m, real *u, real g, real lr, real l2, real m_rate, real keep, real eps) {
    g = decayed(g, *p, l2);
    *m += m_rate * (g - *m);
    real size = (g < 0 ? -g : g) + eps;
    *u = keep * *u > size ? keep * *u : size;
    *p -= lr * *m / *u;
}

// Adam, with a step that is a mixture: of m and g, each over the root of v, and of m as it is.
// NAdam looks ahead with the second. RAdam takes the third until v has seen enough gradients.
static void mixed_adam_step(real *p, real *m, real *v, real g, real l2, real shrink, real m_rate, real v_rate,
                            real unbias, real eps, real m_lr, real g_lr, real plain_lr) {
    g = decayed(g, *p, l2);
    *m += m_rate * (g - *m);
    *v = mean_square(*v, g, v_rate);
    *p = shrink * *p - (m_lr * *m + g_lr * g) / (sqrt(*v) * unbias + eps) - plain_lr * *m;
}

// The product of the momenta so far corrects the bias, as beta1^step does in Adam. `ahead` is the next momentum.
static void nadam_step(real *p, real *m, real *v, real g, real product, real l2, real shrink, real m_rate,
                       real v_rate, real unbias, real eps, real lr, real momentum, real ahead) {
    real m_lr = lr * ahead / (1 - product * ahead);
    real g_lr = lr * (1 - momentum) / (1 - product);
    mixed_adam_step(p, m, v, g, l2, shrink, m_rate, v_rate, unbias, eps, m_lr, g_lr, 0);
}

static void product_step(real *product, real factor) { *product *= factor; }
