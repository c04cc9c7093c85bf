"""Stage 7. Value again, with an array for the number and a function for each local slope."""

import device
import sums
from maps import apply, as_array, reshape
from value import order


class Tensor:
    """An Array, `data`, and a pair (Tensor, rule) for each operand that needs a gradient.

    A rule takes the gradient of this tensor, an Array, and returns that operand's share of it.
    It may leave the share in a broadcast shape: `backward` sums it to the operand's own.
    """

    __array_ufunc__ = None  # makes NumPy leave `np.float32(2) * tensor` to __rmul__

    def __init__(self, data, inputs=(), requires_grad=False):
        self.data = data if isinstance(data, device.Array) else device.upload(data)
        self.shape = self.data.shape
        self.inputs = [(source, rule) for source, rule in inputs if source.requires_grad]
        self.requires_grad = requires_grad or bool(self.inputs)
        self.grad = None  # an Array, once backward has been here

    def numpy(self):
        return device.download(self.data)

    def __add__(self, other):
        other = as_tensor(other)
        out = apply("x + y", self.data, other.data)
        return Tensor(out, [(self, lambda g: g), (other, lambda g: g)])

    def __sub__(self, other):
        """self - other, where `other` is a Tensor or a plain number."""
        raise NotImplementedError

    def __mul__(self, other):
        """self * other, where `other` is a Tensor or a plain number."""
        raise NotImplementedError

    def __truediv__(self, other):
        """self / other, where `other` is a Tensor or a plain number."""
        raise NotImplementedError

    def exp(self):
        """e to the power of each element."""
        raise NotImplementedError

    def log(self):
        """The natural logarithm of each element."""
        raise NotImplementedError

    def sqrt(self):
        """The square root of each element."""
        raise NotImplementedError

    def relu(self):
        """Each element, or 0 where it is negative. A NaN stays a NaN. The slope at 0 is 0."""
        raise NotImplementedError

    def reshape(self, shape):
        """The same elements in another shape."""
        raise NotImplementedError

    def sum(self, axis):
        """The sums along `axis`, which is kept with length 1."""
        raise NotImplementedError

    def __matmul__(self, other):
        """self @ other, the product of two matrices."""
        raise NotImplementedError

    def mean(self):
        return self.reshape((self.data.size,)).sum(0).reshape(()) / self.data.size

    def __neg__(self):
        return self * -1

    def __rsub__(self, other):
        return as_tensor(other) - self

    def __rtruediv__(self, other):
        return as_tensor(other) / self

    __radd__, __rmul__ = __add__, __mul__

    def backward(self):
        """To the `grad` of each Tensor in the graph, add the gradient of self's sum."""
        raise NotImplementedError


def as_tensor(x):
    return x if isinstance(x, Tensor) else Tensor(as_array(x))


def accumulate(total, share):
    """The sum of two Arrays, of which `total` may be None. Neither of them is changed."""
    raise NotImplementedError
