"""Distributed hypothesis testing that survives lost links and lying sensors."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi are imported on first use, so that `veridic --help` loads neither NumPy nor Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
