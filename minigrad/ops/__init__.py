"""The operations beyond the core, nearly all composed from it. minigrad/methods.py binds them.

They ask of a device only what `Device` declares, and never which kind it is.
"""
