"""The fast paths that the GPU form does in another way than a CPU does.

On a CPU a task is a whole row, channel or plane. That would leave most of a GPU idle. So here
nearly everything is tree reductions and maps, of the formulas in cl_kernels/tuned/gpu/terms.cl.
"""

from ....core import Formula

EXACT_IN_FLOAT32 = 1 << 24  # a formula holds a position in its own type, which may be a float

# For a reduction to combine its terms with.
MAXIMUM = Formula("maximum", "y0 = maximum_value(x0, x1);", source="elementwise")
MINIMUM = Formula("minimum", "y0 = minimum_value(x0, x1);", source="elementwise")


def formula(name: str, *lines: str) -> Formula:
    """Statements that read x0, x1, ... and set y0, y1, ... They may call terms.cl."""
    return Formula(name, "\n".join(lines), source="tuned/gpu/terms")
