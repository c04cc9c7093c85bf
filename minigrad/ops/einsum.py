"""Einstein summation, as a row of batched matrix products.

Each dimension has a letter. In the product of two operands, a letter that both have is a batch
dimension if it is needed later, and else is summed over. One that only the left has counts among
the rows, and one that only the right has among the columns.
"""

import math
import re
from collections.abc import Sequence

from ..core import Tensor, tensors

Labelled = tuple[Tensor, str]  # with a letter for each dimension

DIGITS = "01234567"  # the letters that "..." stands for


def einsum(equation: str, *operands: Tensor) -> Tensor:
    """Multiply, and sum over the letters that the result lacks: "ij,jk->ik" is `mm`."""
    xs: Sequence[Tensor] = operands
    if operands and isinstance(operands[0], (list, tuple)):
        xs = operands[0]
    tensors("einsum", *xs)
    terms, result = _parse(equation, xs)
    total, *others = map(_distinct, xs, terms)
    for done, other in enumerate(others, 2):
        later = result + "".join(terms[done:])
        total = _multiplied(total, other, later)
    return _arranged(total, result)


def _parse(equation: str, xs: Sequence[Tensor]) -> tuple[list[str], str]:
    """The letters of each operand, and those of the result."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    written = left.split(",")
    terms, dots = _without_ellipses(written, xs)
    letters = "".join(terms)
    if arrow:
        result = result.replace("...", dots)
    else:
        once = [c for c in letters if c.isalpha() and letters.count(c) == 1]
        result = dots + "".join(sorted(once))
    fits = len(written) == len(xs) and all(len(term) == x.ndim for term, x in zip(terms, xs))
    is_known = len(set(result) & set(letters)) == len(result)
    if not (fits and is_known and re.fullmatch(r"\w*", letters)):
        raise RuntimeError(f"einsum: {equation!r} does not fit the shapes {[x.shape for x in xs]}")
    return terms, result


def _without_ellipses(terms: list[str], xs: Sequence[Tensor]) -> tuple[list[str], str]:
    """The terms with digits for "...", aligned on the right as in broadcasting; and the digits."""
    spans = []
    for term, x in zip(terms, xs):
        unnamed = x.ndim - len(term) + len("...")
        spans.append(unnamed if "..." in term else 0)
    dots = DIGITS[: max(spans, default=0)]
    spelt = [term.replace("...", dots[len(dots) - n :]) for term, n in zip(terms, spans)]
    return spelt, dots


def _distinct(x: Tensor, names: str) -> Labelled:
    """A letter that stands twice picks a diagonal."""
    for c in names:
        first = names.index(c)
        last = names.rindex(c)
        if first == last:
            continue
        if x.shape[first] != x.shape[last]:
            raise RuntimeError(f"einsum: {c!r} stands for two sizes in shape {x.shape}")
        rest = names[:first] + names[first + 1 : last] + names[last + 1 :]
        return _distinct(x.diagonal(0, first, last), rest + c)
    return x, names


def _arranged(labelled: Labelled, wanted: str) -> Tensor:
    """The `wanted` dimensions in order, with the others summed away."""
    x, names = labelled
    kept = [names.index(c) for c in wanted]
    others = [d for d, c in enumerate(names) if c not in wanted]
    x = x.permute(kept + others)
    if not others:
        return x
    return x.sum(list(range(len(kept), x.ndim))).to(x.dtype)


def _multiplied(a: Labelled, b: Labelled, later: str) -> Labelled:
    """One batched matrix product, which keeps the letters that are needed `later`."""
    _, in_a = a
    _, in_b = b
    batch = "".join(c for c in in_a if c in in_b and c in later)
    depth = "".join(c for c in in_a if c in in_b and c not in later)
    rows = "".join(c for c in in_a if c not in in_b and c in later)
    columns = "".join(c for c in in_b if c not in in_a and c in later)
    size = _sizes(a, b)
    left = _matrices(a, [batch, rows, depth], size)
    right = _matrices(b, [batch, depth, columns], size)
    product = left @ right if depth else left * right
    names = batch + rows + columns
    return product.reshape([size[c] for c in names]), names


def _sizes(*operands: Labelled) -> dict[str, int]:
    """Each letter's size. A size of 1 is broadcast."""
    size: dict[str, int] = {}
    for x, names in operands:
        for c, n in zip(names, x.shape):
            if size.get(c, 1) == 1:
                size[c] = n
    return size


def _matrices(x: Labelled, groups: list[str], size: dict[str, int]) -> Tensor:
    """`x` with one dimension for each group of letters."""
    names = "".join(groups)
    whole = _arranged(x, names).expand([size[c] for c in names])
    return whole.reshape([math.prod(size[c] for c in group) for group in groups])
