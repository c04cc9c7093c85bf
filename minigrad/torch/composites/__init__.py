"""PyTorch's rarer operations, each a few lines on top of minigrad's own.

binding.py turns them, and PyTorch's second names for common ones, into methods and functions.
"""
