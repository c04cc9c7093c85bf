"""Each operation's forward and its gradient, side by side.

A forward takes arrays. A gradient takes Tensors and uses only their methods and other operations,
so it can be differentiated in turn, and nothing here needs to import Tensor.
"""
