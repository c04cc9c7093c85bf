// One optimizer step for one element of a parameter p with gradient g. map.cl is the loop.

#if FLOATING

// The velocity is a decaying sum of gradients. The step follows it, or with Nesterov's variant
// (look_ahead = 1) follows where it will be next.
INLINE void momentum_step(vec *new_p, vec *new_velocity, vec p, vec velocity, vec g,
                          vec lr, vec l2, vec momentum, vec look_ahead) {
    g += l2 * p;
    *new_velocity = momentum * velocity + g;
    *new_p = p - lr * (look_ahead != 0 ? g + momentum * *new_velocity : *new_velocity);
}

INLINE void sgd_step(vec *new_p, vec p, vec g, vec lr, vec l2) { *new_p = p - lr * (g + l2 * p); }

// m and v are moving averages of g and g^2. They start at zero, and the host folds the correction
// for that into lr and unbias. Adam decays weights through l2, AdamW through shrink.
INLINE void adam_step(vec *new_p, vec *new_m, vec *new_v, vec p, vec m, vec v, vec g,
                      vec lr, vec l2, vec shrink, vec m_rate, vec v_rate, vec unbias, vec eps) {
    g += l2 * p;
    *new_m = m + m_rate * (g - m);
    *new_v = v + v_rate * (g * g - v);
    *new_p = shrink * p - lr * *new_m / (sqrt(*new_v) * unbias + eps);
}

#endif
