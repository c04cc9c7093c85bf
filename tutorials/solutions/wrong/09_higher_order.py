"""Subtly wrong answers for chapter 9. The checks must fail each of them."""

from minigrad.autograd import grad


def laplacian(f, x):
    # Wrong: this sums the whole Hessian. It is the diagonal only when the inputs do not interact.
    (g,) = grad(f(x), x, create_graph=True)
    return grad(g.sum(), x)[0].sum()


def unit_slope_penalty(critic, x):
    # Wrong: the square root is left out, which is only harmless where the slope is 0 or 1.
    x = x.detach().requires_grad_()
    (slopes,) = grad(critic(x).sum(), x, create_graph=True)
    return (slopes.square().sum(1) - 1).square().mean()
