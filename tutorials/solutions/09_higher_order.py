"""Solutions for chapter 9."""

from minigrad.autograd import grad


def laplacian(f, x):
    (g,) = grad(f(x), x, create_graph=True)
    return sum(grad(g[i], x, retain_graph=True)[0][i] for i in range(len(x)))


def unit_slope_penalty(critic, x):
    x = x.detach().requires_grad_()
    (slopes,) = grad(critic(x).sum(), x, create_graph=True)
    return (slopes.square().sum(1).sqrt() - 1).square().mean()
