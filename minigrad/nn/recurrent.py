"""Recurrent layers: one step at a time as cells, or over whole sequences."""

from itertools import groupby
from typing import Any

from ..core import Tensor, integer
from ..ops import recurrent
from ..ops.arguments import floats
from ..ops.joining import cat, stack
from . import functional as F
from .layers import redraw, uniform
from .module import Module
from .utils.rnn import PackedSequence

State = list[Tensor]  # h, or h and c
Parts = list[Tensor]  # stretches of time, (time, batch, feature), in each of which the batch stays


class _Recurrent(Module):
    _shown: tuple[str, ...] = ("input_size", "hidden_size")
    _gates = 1
    _states = 1
    hidden_size: int

    def _add_weights(self, suffix: str, inputs: int, bias: bool, device: Any, dtype: Any) -> None:
        for name, shape in zip(recurrent.WEIGHTS, self._shapes(inputs)):
            is_wanted = bias or name.startswith("weight")
            weight = uniform(self.hidden_size, shape, device, dtype) if is_wanted else None
            setattr(self, name + suffix, weight)

    def reset_parameters(self) -> None:
        """Draw first values again."""
        redraw(self.hidden_size, *self.parameters())

    def _shapes(self, inputs: int) -> list[tuple[int, ...]]:
        rows = self._gates * self.hidden_size
        return [(rows, inputs), (rows, self.hidden_size), (rows,), (rows,)]

    def _weights(self, suffix: str, x: Tensor) -> list[Tensor]:
        weights = [getattr(self, name + suffix) for name in recurrent.WEIGHTS]
        floats(type(self).__name__, x, *weights)
        for weight, shape in zip(weights, self._shapes(x.shape[-1])):
            if weight is not None and weight._array.shape != shape:
                raise RuntimeError(
                    f"{self!r}: the parameters do not fit an input of shape {x.shape}"
                )
        return weights

    def _state(self, given: Any, x: Tensor, shape: tuple[int, ...]) -> State:
        """h, or h and c. A missing state is zeros."""
        if given is None:
            return [x.new_zeros(shape)] * self._states
        if self._states == 2 and (isinstance(given, Tensor) or len(given) != 2):
            raise TypeError(f"{type(self).__name__}: the state must be a pair (h, c)")
        state = [*given] if self._states == 2 else [given]
        floats(type(self).__name__, x, *state)
        for each in state:
            if each.shape != shape:
                wanted = f"input {x.shape} needs a state {shape}"
                raise RuntimeError(f"{self!r}: {wanted}, got {each.shape}")
        return state


class _Cell(_Recurrent):
    _step: Any

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Any = None,
        dtype: Any = None,
    ) -> None:  # fmt: skip
        self.input_size = input_size
        self.hidden_size = hidden_size
        self._add_weights("", input_size, bias, device, dtype)

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        floats(type(self).__name__, input)
        shape = input.shape
        if len(shape) not in (1, 2):
            raise RuntimeError(f"{self!r}: expected 1 or 2 dimensions, got shape {shape}")
        state = self._state(hx, input, (*shape[:-1], self.hidden_size))
        if len(shape) == 2:
            return self._batch_step(input, state)
        new = self._batch_step(input[None], [each[None] for each in state])
        if self._states == 2:
            return tuple(each[0] for each in new)
        return new[0]

    def _batch_step(self, x: Tensor, state: State) -> Any:
        h, *c = state
        return self._step(x, h, *self._weights("", x), *c)


class RNNCell(_Cell):
    """One step of `RNN`: `h = cell(x, h)`."""

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, nonlinearity: str = "tanh",
        device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        super().__init__(input_size, hidden_size, bias, device, dtype)
        self.nonlinearity = _checked("RNNCell", nonlinearity)

    def _step(self, *tensors: Tensor) -> Tensor:
        return recurrent.rnn_cell(*tensors, is_relu=self.nonlinearity == "relu")


def _checked(name: str, nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"{name}: nonlinearity must be 'tanh' or 'relu', got {nonlinearity!r}")
    return nonlinearity


class GRUCell(_Cell):
    """One step of a gated recurrent unit: `h = cell(x, h)`."""

    _gates = 3
    _step = recurrent.gru_cell


class LSTMCell(_Cell):
    """One step of a long short-term memory: `h, c = cell(x, (h, c))`."""

    _gates = 4
    _states = 2
    _step = recurrent.lstm_cell


def _check_sizes(layer: str, **sizes: int) -> None:
    for name, size in sizes.items():
        if integer(f"{layer}: {name}", size) < 1:
            raise ValueError(f"{layer}: {name} must be at least 1, got {size}")


def _check_switches(layer: str, **switches: bool) -> None:
    """Anything else is most likely an argument in the wrong place."""
    for name, value in switches.items():
        if not isinstance(value, bool):
            raise TypeError(f"{layer}: {name} must be True or False, got {value!r}")


class _Stack(_Recurrent):
    _shown = ("input_size", "hidden_size", "num_layers", "batch_first", "bidirectional")
    _scan: Any  # runs one layer, one way, over (time, batch, feature) inputs

    def __init__(
        self, input_size: int, hidden_size: int, num_layers: int = 1, bias: bool = True,
        batch_first: bool = False, dropout: float = 0.0, bidirectional: bool = False, *,
        device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        name = type(self).__name__
        _check_sizes(name, input_size=input_size, hidden_size=hidden_size, num_layers=num_layers)
        _check_switches(name, bias=bias, batch_first=batch_first)
        if isinstance(dropout, bool) or not 0 <= dropout <= 1:
            raise ValueError(f"{name}: dropout must be a number between 0 and 1, got {dropout}")
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.num_layers = num_layers
        self.bias = bias
        self.batch_first = batch_first
        self.dropout = dropout
        self.bidirectional = bidirectional
        self._ways = ["", "_reverse"] if bidirectional else [""]
        for layer in range(num_layers):
            for way in self._ways:
                inputs = hidden_size * len(self._ways) if layer else input_size
                self._add_weights(f"_l{layer}{way}", inputs, bias, device, dtype)

    @property
    def _all_weights(self) -> list[list[str]]:
        layers = [f"_l{layer}{way}" for layer in range(self.num_layers) for way in self._ways]
        names = [[name + layer for name in recurrent.WEIGHTS] for layer in layers]
        return [[name for name in each if getattr(self, name) is not None] for each in names]

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each layer and direction."""
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    def flatten_parameters(self) -> None:
        """A hint, which is not needed here."""

    def forward(self, input: Any, hx: Any = None) -> tuple[Any, Any]:
        output: Any
        if isinstance(input, PackedSequence):
            output, state = self._run_packed(input, hx)
        elif getattr(input, "ndim", 0) not in (2, 3) or not input.numel():
            raise RuntimeError(f"{self!r}: expected 2 or 3 dimensions, none empty, or packed input")
        elif input.ndim == 2:
            output, state = self._run_single(input, hx)
        else:
            output, state = self._run_batch(input, hx)
        if self._states == 2:
            return output, tuple(state)
        return output, state[0]

    def _first_state(self, hx: Any, x: Tensor, *batch: int) -> State:
        count = self.num_layers * len(self._ways)
        return self._state(hx, x, (count, *batch, self.hidden_size))

    def _run_batch(self, input: Tensor, hx: Any) -> tuple[Tensor, State]:
        time = int(self.batch_first)
        xs = input.transpose(0, time)
        (output,), state = self._layers([xs], self._first_state(hx, xs, xs.shape[1]))
        return output.transpose(0, time), state

    def _run_single(self, input: Tensor, hx: Any) -> tuple[Tensor, State]:
        """One sequence is a batch of one."""
        state = [each[:, None] for each in self._first_state(hx, input)]
        (output,), state = self._layers([input[:, None]], state)
        return output[:, 0], [each[:, 0] for each in state]

    def _run_packed(self, input: PackedSequence, hx: Any) -> tuple[PackedSequence, State]:
        batch_sizes = input.batch_sizes.tolist()
        runs = [(len(list(steps)), batch) for batch, steps in groupby(batch_sizes)]
        pieces = input.data.split([steps * batch for steps, batch in runs])
        parts = [piece.unflatten(0, run) for piece, run in zip(pieces, runs)]
        state = self._first_state(hx, parts[0], batch_sizes[0])
        parts, state = self._layers(parts, _in_order(state, input.sorted_indices))
        data = cat([part.flatten(0, 1) for part in parts])
        return input._replace(data=data), _in_order(state, input.unsorted_indices)

    def _layers(self, parts: Parts, state: State) -> tuple[Parts, State]:
        starts = zip(*state)
        ends = []
        for layer in range(self.num_layers):
            parts = [F.dropout(x, self.dropout if layer else 0, self.training) for x in parts]
            outputs = []
            for way in self._ways:
                weights = self._weights(f"_l{layer}{way}", parts[0])
                ordered = _backwards(parts) if way else parts
                out, end = self._one_way(ordered, next(starts), weights)
                outputs.append(_backwards(out) if way else out)
                ends.append(end)
            parts = [cat(both, -1) for both in zip(*outputs)] if self.bidirectional else outputs[0]
        return parts, [stack(each) for each in zip(*ends)]

    def _one_way(self, parts: Parts, state: Any, weights: list[Tensor]) -> tuple[Parts, State]:
        """Sequences that are not in a part, being over or not yet begun, keep their state."""
        outputs = []
        for xs in parts:
            batch = xs.shape[1]
            h, *c = (each[:batch] if len(each) > batch else each for each in state)
            result = self._scan(xs, h, *weights, *c)
            hs, *c = result if c else [result]
            pairs = zip([hs[-1], *c], state)
            state = [cat([new, old[batch:]]) if len(old) > batch else new for new, old in pairs]
            outputs.append(hs)
        return outputs, state


def _backwards(parts: Parts) -> Parts:
    return [part.flip(0) for part in reversed(parts)]


def _in_order(state: State, order: Tensor | None) -> State:
    return state if order is None else [each[:, order] for each in state]


class RNN(_Stack):
    """h = tanh(x W_ih^T + b_ih + h W_hh^T + b_hh) along sequences: `outputs, h = rnn(xs, h)`."""

    def __init__(
        self, input_size: int, hidden_size: int, num_layers: int = 1, nonlinearity: str = "tanh",
        *args: Any, **named: Any,
    ) -> None:  # fmt: skip
        super().__init__(input_size, hidden_size, num_layers, *args, **named)
        self.nonlinearity = _checked("RNN", nonlinearity)

    def _scan(self, *tensors: Tensor) -> Tensor:
        return recurrent.rnn(*tensors, is_relu=self.nonlinearity == "relu")


class GRU(_Stack):
    """Gated recurrent units along sequences: `outputs, h = gru(xs, h)`."""

    _gates = 3
    _scan = recurrent.gru


class LSTM(_Stack):
    """Long short-term memory along sequences: `outputs, (h, c) = lstm(xs, (h, c))`."""

    _gates = 4
    _states = 2
    _scan = recurrent.lstm
