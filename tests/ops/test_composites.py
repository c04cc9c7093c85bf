"""The gradients of the rarer composites, against finite differences.

They have no kernels or rules of their own, so first derivatives on the NumPy device tell whether
they are put together rightly. tests/pytorch/ compares their values.
"""

import pytest
from cases import apart, args, arrays
from hypothesis import given, settings

import minigrad.torch as T
from minigrad import testing
from minigrad.nn import functional as F

D = T.distributions
ops = T.vision.ops


def ints(*values):
    return T.tensor(values, device="numpy")


def positive_definite(a):
    return a @ a.T + T.eye(2).to(a)


OF_TWO_MATRICES = {
    "pooling": lambda a, b: [
        F.avg_pool2d(a[None], 2, 2, 0, ceil_mode=True),
        F.max_unpool1d(*F.max_pool1d(b, 2, 2, 0, 1, True, True), 2),
    ],
    "bicubic": lambda a, b: F.interpolate(a[None, None], (3, 2), mode="bicubic"),
    "warping": lambda a, b: [  # the points stay between pixels, where there is no kink
        F.grid_sample(a[None, None], 0.3 + F.affine_grid(b[None] / 40, (1, 1, 1, 2)), *how)
        for how in (("bilinear", "reflection"), ("bicubic", "zeros"))
    ],
    "patches": lambda a, b: F.fold(F.unfold(a[None], 2, 1, 1) ** 2, (2, 3), 2, 1, 1),
    "layers": lambda a, b: [
        F.conv_transpose1d(a, b[:, None], None, 2),
        F.bilinear(a[0], a[1, :2], b.T[None]),
        F.local_response_norm(a[None], 2, 0.5),
        F.instance_norm(a[None], eps=0.5),
        F.pixel_unshuffle(b[None, :, :2], 2),
        F.adaptive_avg_pool1d(b, 2),
    ],
    "bags": lambda a, b: [
        F.embedding_bag(ints(1, 0, 1), a, ints(0, 2), mode=mode) for mode in ("mean", "max")
    ],
    "activations": lambda a, b: [
        *(f(a) for f in (F.celu, F.hardsigmoid, F.hardswish, F.softsign, F.tanhshrink)),
        *(f(b) for f in (F.hardshrink, F.softshrink)),
        F.threshold(a, 0, 2),
        F.glu(b, 0),
        T.manual_seed(0) and F.gumbel_softmax(a) + F.alpha_dropout(b, 0.3, True),
    ],
    "margins": lambda a, b: [
        F.margin_ranking_loss(a[:, 0], b[:, 0], ints(1, -1), 0.3),
        F.hinge_embedding_loss(a[:, 1], ints(1, -1), 0.3),
        F.cosine_embedding_loss(a + 3, b + 3, ints(1, -1)),
        F.triplet_margin_loss(a, b + 5, b - 5, 30),
        F.multi_margin_loss(a, ints(2, 0), 2),
        F.soft_margin_loss(a, b) + F.multilabel_soft_margin_loss(a, b),
        F.gaussian_nll_loss(a, b, b + 3) + F.poisson_nll_loss(a, b),
    ],
    "ctc": lambda a, b: F.ctc_loss(T.cat([a, b]).log_softmax(1), ints(1, 2), [4], [2]),
    "boxes": lambda a, b: ops.generalized_box_iou(  # they overlap, with no two sides level
        T.cat([a[:, 0] / 9, a[:, 1] / 9 + 3])[None], T.cat([b[:, 0] / 9 + 1, b[:, 1] / 9 + 5])[None]
    ),
    "arithmetic": lambda a, b: [
        *(f(a / 5 + 0.5) for f in (T.logit, T.exp2, T.frac)),
        T.addcmul(a, a, b) + T.addcdiv(a, a, b + 3) + T.logaddexp(a, b) + T.xlogy(a, b + 3),
        T.hypot(a + 3, b) + T.fmax(a, b),
        T.fmod(a / 9 + 3.5, b / 9 + 2.5),
    ],
    "lgamma": lambda a, b: T.lgamma(T.stack([a[0, 0] + 3, a[0, 1] / 9 - 1.5])),
    "products": lambda a, b: [
        T.addmm(a[:, :2], a, b.T, beta=2),
        T.tensordot(a, b) + T.trace(a),
        T.kron(a[0], b[:, 0]),
        T.cross(a, b),
    ],
    "arranging": lambda a, b: [
        T.block_diag(a.rot90(), b[0].diag_embed()),
        a.index_copy(1, ints(2), b[:, :1]).index_put((ints(1, 1),), b, accumulate=True),
        a.masked_scatter(ints(1, 0, 1).bool(), b).take(ints(0, 4)),
    ],
    "summaries": lambda a, b: [
        a.quantile(0.3, 1) + a.kthvalue(2).values + T.trapezoid(a, b),
        b.cummax(1).values + a.renorm(2, 0, 0.7),
        a.cov(),
        a.scatter_reduce(1, ints([0, 0, 1], [2, 2, 2]), b, "amax"),
    ],
    "linalg": lambda a, b: [
        *(f(positive_definite(a)) for f in (T.inverse, T.det, T.logdet, T.linalg.cholesky)),
        T.linalg.solve(positive_definite(a), b),
    ],
    "distributions": lambda a, b: [
        D.kl_divergence(D.Bernoulli(logits=a), D.Bernoulli(logits=b)),
        D.Uniform(a - 5, b + 5).log_prob(a * 0) + D.Laplace(a - 5, b + 3).log_prob(a * 0),
        D.MultivariateNormal(b[:, 0], positive_definite(a)).log_prob(b[:, 1]),
    ],
}


@pytest.mark.parametrize("name", OF_TWO_MATRICES)
@settings(max_examples=settings().max_examples // 6)
@given(inputs=args(arrays((2, 3)), arrays((2, 3))).map(apart))
def test_gradients(name, inputs):
    testing.check(OF_TWO_MATRICES[name], inputs, order=1, device="numpy")
