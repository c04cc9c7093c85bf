"""The common part of `torch.linalg`. Factoring a matrix is NumPy's work, on the host.

Inverses, determinants, solutions and Cholesky factors have gradients. The others refuse.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..autograd import Function
from ..autograd.modes import is_grad_enabled
from ..core import Tensor
from ..core.arguments import numpy_names
from ..ops.arguments import floats
from ..ops.creation import eye, tensor
from ..ops.limits import finfo
from ..ops.sampling import _with_zero_gradient
from .composites import products
from .habits import add_members

__all__ = ["LinAlgError", "det", "eigh", "inv", "norm", "pinv", "solve", "svd"]
__all__ += ["cholesky", "cross", "eigvalsh", "lstsq", "matmul", "matrix_norm", "matrix_power"]
__all__ += ["matrix_rank", "multi_dot", "qr", "slogdet", "svdvals", "vector_norm"]


class LinAlgError(RuntimeError):
    """The matrix is singular, or not of the kind that the function needs."""


class Eigenpairs(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class SVD(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class OlderSVD(NamedTuple):
    U: Tensor
    S: Tensor
    V: Tensor


class QR(NamedTuple):
    Q: Tensor
    R: Tensor


class SignAndLog(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class LeastSquares(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def _on_host(function: Callable[..., Any], *xs: Tensor, **settings: Any) -> list[Tensor]:
    """The results of a function of `np.linalg`."""
    name = f"linalg.{function.__name__}"
    floats(name, *xs)
    if is_grad_enabled() and any(x.requires_grad for x in xs):
        raise NotImplementedError(f"minigrad has no gradient for {name}")
    try:
        result = function(*(x._download() for x in xs), **settings)
    except ValueError as error:
        raise LinAlgError(f"{name}: {error}") from None
    parts = result if isinstance(result, tuple) else [result]
    return [tensor(part, dtype=xs[0].dtype, device=xs[0].device) for part in parts]


@numpy_names
def vector_norm(x: Tensor, ord: Any = 2, dim: Any = None, keepdim: bool = False) -> Tensor:
    """The norm of the elements along `dim`, or of all."""
    return x.norm(ord, dim, keepdim)


def matrix_norm(A: Tensor, ord: Any = "fro", dim: Any = (-2, -1), keepdim: bool = False) -> Tensor:
    """Frobenius's; the extreme sum of a column (1) or a row (inf); or one of singular values."""
    if len(dim) != 2:
        raise RuntimeError(f"linalg.matrix_norm: expected two dimensions, got {dim}")
    if ord == "fro":
        return A.norm(2, dim, keepdim)
    matrices = A.movedim(tuple(dim), (-2, -1))
    if ord == "nuc":
        result = svdvals(matrices).sum(-1)
    elif ord in (1, -1, 2, -2, np.inf, -np.inf):
        summed = -2 if abs(ord) == 1 else -1
        sizes = svdvals(matrices) if abs(ord) == 2 else matrices.abs().sum(summed)
        result = sizes.amax(-1) if ord > 0 else sizes.amin(-1)
    else:
        raise RuntimeError(f"linalg.matrix_norm: there is no norm of order {ord!r}")
    return result[..., None, None].movedim((-2, -1), tuple(dim)) if keepdim else result


@numpy_names
def norm(x: Tensor, ord: Any = None, dim: Any = None, keepdim: bool = False) -> Tensor:
    """`vector_norm` along one dimension, and `matrix_norm` along two."""
    dims = list(range(x.ndim)) if dim is None else np.atleast_1d(dim).tolist()
    if ord is None or (len(dims) == 1 and not isinstance(ord, str)):
        return x.norm(ord, dim, keepdim)
    return matrix_norm(x, ord, dims, keepdim)


def matmul(input: Tensor, other: Tensor) -> Tensor:
    """input @ other."""
    return input @ other


def multi_dot(tensors: Any) -> Tensor:
    """The product of them all."""
    return products.chain_matmul(*tensors)


def cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """The cross product."""
    return products.cross(input, other, dim)


def matrix_power(input: Tensor, n: int) -> Tensor:
    """By repeated squaring."""
    if input.ndim < 2 or input.shape[-1] != input.shape[-2]:
        raise RuntimeError(f"linalg.matrix_power: expected square matrices, got {input.shape}")
    if n < 0:
        return matrix_power(inv(input), -n)
    if n == 0:
        return _with_zero_gradient(eye(input.shape[-1]).to(input), input)
    if n == 1:
        return input.clone()
    even = matrix_power(input @ input, n // 2)
    return even @ input if n % 2 else even


class _Inverse(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> Tensor:
        (inverse,) = _on_host(np.linalg.inv, A)
        ctx.save_for_backward(inverse)
        return inverse

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Tensor:
        (inverse,) = ctx.saved_tensors
        return -inverse.mT @ g @ inverse.mT


class _Determinant(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> Tensor:
        (determinant,) = _on_host(np.linalg.det, A)
        ctx.save_for_backward(A, determinant)
        return determinant

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Tensor:
        A, determinant = ctx.saved_tensors
        return (g * determinant)[..., None, None] * inv(A).mT  # Jacobi's formula


class _LogDeterminant(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> Tensor:
        ctx.save_for_backward(A)
        return _on_host(np.linalg.slogdet, A)[1]

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Tensor:
        return g[..., None, None] * inv(*ctx.saved_tensors).mT


class _Solution(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, B: Tensor) -> Tensor:
        (X,) = _on_host(np.linalg.solve, A, B)
        ctx.save_for_backward(A, X)
        return X

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor, Tensor]:
        A, X = ctx.saved_tensors
        by_B = _Solution.apply(A.mT, g)
        return -by_B @ X.mT, by_B


class _Cholesky(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> Tensor:
        (L,) = _on_host(np.linalg.cholesky, A)
        ctx.save_for_backward(L)
        return L

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Tensor:
        """From dA = dL L^T + L dL^T, where dL is lower triangular and dA is symmetric."""
        (L,) = ctx.saved_tensors
        lower = (L.mT @ g).tril()
        symmetric = (lower + lower.tril(-1).mT) / 2
        inverse = inv(L)
        return inverse.mT @ symmetric @ inverse


def inv(A: Tensor) -> Tensor:
    """The inverse."""
    return _Inverse.apply(A)


def det(A: Tensor) -> Tensor:
    """The determinant. Its gradient needs a matrix that is not singular."""
    return _Determinant.apply(A)


def slogdet(A: Tensor) -> SignAndLog:
    """The sign of the determinant, and the logarithm of its size."""
    sign, _ = _on_host(np.linalg.slogdet, A.detach())
    size = _LogDeterminant.apply(A)
    return SignAndLog(_with_zero_gradient(sign, size), size)


def logdet(input: Tensor) -> Tensor:
    sign, size = slogdet(input)
    return size.masked_fill(sign < 0, np.nan)


def cholesky(A: Tensor, upper: bool = False) -> Tensor:
    """The lower triangular L with A = L L^T, or its transpose."""
    return _Cholesky.apply(A.mT).mT if upper else _Cholesky.apply(A)


def pinv(A: Tensor, rcond: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Tensor:
    """The pseudoinverse. Singular values under `rtol` times the largest count as zero."""
    rtol = rcond if rtol is None else rtol
    if rtol is None:  # what rounding can make of a zero
        rtol = finfo(A.dtype).eps * max(A.shape[-2:])
    return _on_host(np.linalg.pinv, A, rcond=rtol, hermitian=hermitian)[0]


def solve(A: Tensor, B: Tensor) -> Tensor:
    """The X with A X = B. B is one vector, a vector for each matrix of A, or else matrices."""
    if B.ndim == 1 or B.shape == A.shape[:-1]:
        return _Solution.apply(A, B.unsqueeze(-1)).squeeze(-1)
    return _Solution.apply(A, B)


def eigh(A: Tensor, UPLO: str = "L") -> Eigenpairs:
    """The eigenvalues of a symmetric matrix in ascending order, and its eigenvectors as columns."""
    return Eigenpairs(*_on_host(np.linalg.eigh, A, UPLO=UPLO))


def svd(A: Tensor, full_matrices: bool = True) -> SVD:
    """The singular value decomposition, A = U diag(S) Vh."""
    return SVD(*_on_host(np.linalg.svd, A, full_matrices=full_matrices))


def svdvals(A: Tensor) -> Tensor:
    """The singular values, from the largest down."""
    return _on_host(np.linalg.svd, A, compute_uv=False)[0]


def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues of a symmetric matrix."""
    return eigh(A, UPLO).eigenvalues


def qr(A: Tensor, mode: str = "reduced") -> QR:
    """A = Q R, with orthonormal columns in Q, and R upper triangular."""
    if mode not in ("reduced", "complete"):
        raise NotImplementedError(f"linalg.qr: mode is 'reduced' or 'complete', got {mode!r}")
    return QR(*_on_host(np.linalg.qr, A, mode=mode))


def matrix_rank(A: Tensor) -> Tensor:
    """How many singular values are more than rounding could make of a zero."""
    values = svdvals(A.detach())
    return (values > values[..., :1] * finfo(A.dtype).eps * max(A.shape[-2:])).sum(-1)


def lstsq(A: Tensor, B: Tensor) -> LeastSquares:
    """The shortest X that brings A X nearest to B. As in PyTorch, two of the results are empty."""
    if B.shape == A.shape[:-1]:
        found = lstsq(A, B.unsqueeze(-1))
        return found._replace(solution=found.solution.squeeze(-1))
    return LeastSquares(pinv(A) @ B, A.new_zeros(0), matrix_rank(A), A.new_zeros(0))


def older_svd(input: Tensor, some: bool = True) -> OlderSVD:
    """`torch.svd`, which gives V and not its transpose."""
    U, S, Vh = svd(input, full_matrices=not some)
    return OlderSVD(U, S, Vh.mT)


# What `torch` and Tensor had before there was a `linalg`.
OLDER: dict[str, Any] = {"inverse": inv, "svd": older_svd}
OLDER |= {each.__name__: each for each in (cholesky, det, logdet, matrix_power, slogdet)}
OLDER["pinverse"] = lambda input, rcond=1e-15: pinv(input, rcond)
OLDER["qr"] = lambda input, some=True: qr(input, "reduced" if some else "complete")
add_members(Tensor, **OLDER)
