"""Regression modeling strategies: fit, validate, calibrate and publish prediction models."""

import lazy_loader

__version__ = "0.1.0"

# Each name is imported on first use, from the module that __init__.pyi gives for it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
