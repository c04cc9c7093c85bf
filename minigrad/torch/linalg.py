"""A little of `torch.linalg`. All but `norm` is NumPy's, run on the host and without gradients."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..autograd.modes import is_grad_enabled
from ..core import Tensor
from ..core.arguments import numpy_names
from ..ops.arguments import floats
from ..ops.creation import tensor
from ..ops.limits import finfo

__all__ = ["LinAlgError", "det", "eigh", "inv", "norm", "pinv", "solve", "svd"]


class LinAlgError(RuntimeError):
    """The matrix is singular, or not of the kind that the function needs."""


class Eigenpairs(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class SVD(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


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
def norm(x: Tensor, ord: Any = None, dim: Any = None, keepdim: bool = False) -> Tensor:
    """The norm of vectors, or the Frobenius norm of matrices."""
    dims = range(x.ndim) if dim is None else np.atleast_1d(dim)
    if ord == "fro" and len(dims) != 2:
        raise RuntimeError(f"linalg.norm: 'fro' is for two dimensions, got {len(dims)}")
    if ord not in (None, "fro") and len(dims) > 1:
        raise NotImplementedError("minigrad has only the Frobenius norm of a matrix")
    return x.norm(ord, dim, keepdim)


def det(A: Tensor) -> Tensor:
    """The determinant."""
    return _on_host(np.linalg.det, A)[0]


def inv(A: Tensor) -> Tensor:
    """The inverse."""
    return _on_host(np.linalg.inv, A)[0]


def pinv(A: Tensor, rcond: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Tensor:
    """The pseudoinverse. Singular values under `rtol` times the largest count as zero."""
    rtol = rcond if rtol is None else rtol
    if rtol is None:  # what rounding can make of a zero
        rtol = finfo(A.dtype).eps * max(A.shape[-2:])
    return _on_host(np.linalg.pinv, A, rcond=rtol, hermitian=hermitian)[0]


def solve(A: Tensor, B: Tensor) -> Tensor:
    """The X with A X = B. B is one vector, a vector for each matrix of A, or else matrices."""
    if B.ndim == 1 or B.shape == A.shape[:-1]:
        return _on_host(np.linalg.solve, A, B.unsqueeze(-1))[0].squeeze(-1)
    return _on_host(np.linalg.solve, A, B)[0]


def eigh(A: Tensor, UPLO: str = "L") -> Eigenpairs:
    """The eigenvalues of a symmetric matrix in ascending order, and its eigenvectors as columns."""
    return Eigenpairs(*_on_host(np.linalg.eigh, A, UPLO=UPLO))


def svd(A: Tensor, full_matrices: bool = True) -> SVD:
    """The singular value decomposition, A = U diag(S) Vh."""
    return SVD(*_on_host(np.linalg.svd, A, full_matrices=full_matrices))
