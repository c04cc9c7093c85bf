"""Other shapes and orders for the same elements, and other ways to pick some."""

import itertools
from collections.abc import Sequence
from typing import Any

from ...core import Tensor, dim_of, dtypes, integers, layout
from ...core.layout import Size
from ...nn.functional import pad
from ...ops import creation
from ...ops.joining import cat, stack
from ...ops.scattering import meshgrid


def broadcast_to(input: Tensor, size: Any) -> Tensor:
    return input.expand(size)


def broadcast_shapes(*shapes: Any) -> Size:
    return Size(layout.broadcast("broadcast", (), *[integers("broadcast", s) for s in shapes]))


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    shape = broadcast_shapes(*[x.shape for x in tensors])
    return tuple(x.expand(shape) for x in tensors)


def ravel(input: Tensor) -> Tensor:
    return input.contiguous().flatten()


def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    return input.reshape(other.shape)


def _at_least(ndim: int, tensors: Any) -> Any:
    """One tensor or several. A vector becomes a row, and further dimensions go at the end."""
    if len(tensors) == 1:
        tensors = tensors[0]
    if not isinstance(tensors, Tensor):
        return tuple(_at_least(ndim, [x]) for x in tensors)
    x = tensors
    while x.ndim < ndim:
        x = x.unsqueeze(0 if x.ndim < 2 else -1)
    return x


def atleast_1d(*tensors: Any) -> Any:
    return _at_least(1, tensors)


def atleast_2d(*tensors: Any) -> Any:
    return _at_least(2, tensors)


def atleast_3d(*tensors: Any) -> Any:
    return _at_least(3, tensors)


def dstack(tensors: Sequence[Tensor]) -> Tensor:
    return cat(atleast_3d(tensors), 2)


def tensor_split(input: Tensor, indices_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    """Views between the indices, or so many views of nearly one size."""
    n = input.size(dim)
    cuts = indices_or_sections
    if isinstance(cuts, Tensor):
        cuts = cuts.tolist()
    if isinstance(cuts, int):
        if cuts < 1:
            raise RuntimeError(f"tensor_split: expected 1 or more sections, got {cuts}")
        size, longer = divmod(n, cuts)
        cuts = [i * size + min(i, longer) for i in range(1, cuts)]
    before = [slice(None)] * (dim % input.ndim)
    return tuple(input[(*before, slice(*ends))] for ends in itertools.pairwise([0, *cuts, n]))


def _even_split(x: Tensor, cuts: Any, dim: int) -> tuple[Tensor, ...]:
    if isinstance(cuts, int) and (cuts < 1 or x.size(dim) % cuts):
        raise RuntimeError(f"split: dim {dim} of shape {x.shape} has no {cuts} equal parts")
    return tensor_split(x, cuts, dim)


def hsplit(input: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
    return _even_split(input, indices_or_sections, int(input.ndim > 1))


def vsplit(input: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
    return _even_split(input, indices_or_sections, 0)


def fliplr(input: Tensor) -> Tensor:
    return input.flip(1)


def flipud(input: Tensor) -> Tensor:
    return input.flip(0)


def rot90(input: Tensor, k: int = 1, dims: Any = (0, 1)) -> Tensor:
    first, second = dims
    if k % 2 == 0:
        return input.flip(first, second) if k % 4 else input.clone()
    return input.flip(second if k % 4 == 1 else first).transpose(first, second)


def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    n = input.size(-1) + abs(offset)
    out = input.new_zeros(*input.shape[:-1], n, n)
    out.diagonal(offset, -2, -1).copy_(input)
    return out.movedim((-2, -1), (dim1, dim2))


def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    return input.flatten().diag(offset)


def block_diag(*tensors: Tensor) -> Tensor:
    blocks = atleast_2d(tensors)
    ends = list(itertools.accumulate(block.shape[1] for block in blocks))
    return cat([pad(x, (end - x.shape[1], ends[-1] - end)) for x, end in zip(blocks, ends)])


def cartesian_prod(*tensors: Tensor) -> Tensor:
    if len(tensors) == 1:
        return tensors[0]
    return stack([grid.flatten() for grid in meshgrid(*tensors)], 1)


def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    if input.ndim != 1:
        raise RuntimeError(f"combinations: expected a vector, got shape {input.shape}")
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    rows = list(choose(range(len(input)), r))
    return input[creation.tensor(rows, dtype=dtypes.int64).view(len(rows), r)]


def select(input: Tensor, dim: int, index: int) -> Tensor:
    return input.movedim(dim, 0)[index]


def take(input: Tensor, index: Tensor) -> Tensor:
    return input.flatten()[index]


def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`gather`, with the other dimensions broadcast."""
    if dim is None:
        return take(input, indices.flatten())
    dim = dim_of("take_along_dim", dim, input.ndim)
    others = broadcast_shapes(*[(*x.shape[:dim], 1, *x.shape[dim + 1 :]) for x in (input, indices)])
    sizes = [-1 if d == dim else n for d, n in enumerate(others)]
    indices = indices.where(indices >= 0, indices + input.shape[dim])
    return input.expand(sizes).gather(dim, indices.expand(sizes))


def argwhere(input: Tensor) -> Tensor:
    return input.nonzero()


def unravel_index(indices: Tensor, shape: Any) -> tuple[Tensor, ...]:
    sizes = integers("unravel_index", shape)
    return tuple(indices // step % n for n, step in zip(sizes, layout.row_major(sizes)))


def tril_indices(row: int, col: int, offset: int = 0, *, device: Any = None) -> Tensor:
    return creation.ones(row, col, device=device).tril(offset).nonzero().T.contiguous()


def triu_indices(row: int, col: int, offset: int = 0, *, device: Any = None) -> Tensor:
    return creation.ones(row, col, device=device).triu(offset).nonzero().T.contiguous()


# Writing some of the elements of a copy.


def _with_slices(x: Tensor, dim: int, index: Tensor, values: Any) -> Tensor:
    out = x.clone()
    whole = out if out.ndim else out[None]
    whole.movedim(dim, 0)[index.flatten()] = values
    return out


def index_fill(input: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    return _with_slices(input, dim, index, value)


def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return _with_slices(input, dim, index, atleast_1d(source).movedim(dim, 0))


def index_put(input: Tensor, indices: Any, values: Tensor, accumulate: bool = False) -> Tensor:
    if not accumulate:
        out = input.clone()
        out[tuple(indices)] = values
        return out
    places = creation.arange(input.numel(), device=input.device).view(input.shape)[tuple(indices)]
    terms = values.expand(places.shape).flatten()
    return input.flatten().index_add(0, places.flatten(), terms).view(input.shape)


def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    out, mask = broadcast_tensors(input, mask)
    out = out.clone()
    out[mask] = source.flatten().narrow(0, 0, int(mask.sum()))
    return out


def fill_diagonal_(input: Tensor, fill_value: float) -> Tensor:
    if input.ndim != 2:
        raise NotImplementedError(f"fill_diagonal_: expected a matrix, got shape {input.shape}")
    input.diagonal().fill_(fill_value)
    return input


# Making tensors.


def logspace(start: float, end: float, steps: int, base: float = 10.0, **options: Any) -> Tensor:
    options["dtype"] = options.get("dtype") or creation.get_default_dtype()
    if not dtypes.checked(options["dtype"]).is_floating_point:  # as in `linspace`
        start = int(start)
        end = int(end)
    exponents = creation.linspace(start, end, steps, dtype=dtypes.float64, device="numpy")
    return creation.tensor((base**exponents).tolist(), **options)


def inclusive_range(start: float, end: float, step: float = 1, **options: Any) -> Tensor:
    """`torch.range`: floats, up to and including the end."""
    options["dtype"] = options.get("dtype") or creation.get_default_dtype()
    if not step or (end - start) / step < 0:
        raise RuntimeError(f"range: cannot go from {start} to {end} in steps of {step}")
    steps = int((end - start) / step)
    return creation.tensor([start + i * step for i in range(steps + 1)], **options)


def scalar_tensor(s: float, **options: Any) -> Tensor:
    return creation.full((), float(s), **options)


METHODS: list[Any] = [
    argwhere,
    broadcast_to,
    diag_embed,
    diagflat,
    fill_diagonal_,
    fliplr,
    flipud,
    hsplit,
]
METHODS += [index_copy, index_fill, index_put, masked_scatter, ravel, reshape_as, rot90, select]
METHODS += [take, take_along_dim, tensor_split, vsplit]
FUNCTIONS: list[Any] = [
    atleast_1d,
    atleast_2d,
    atleast_3d,
    block_diag,
    broadcast_shapes,
    broadcast_tensors,
]
FUNCTIONS += [cartesian_prod, dstack, logspace, scalar_tensor, tril_indices, triu_indices]
FUNCTIONS += [combinations, unravel_index]
