"""Sweeps, calibration and inference for markets of trend followers and value investors.

The public names stand in `__init__.pyi`, and each loads its libraries when it is first used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
