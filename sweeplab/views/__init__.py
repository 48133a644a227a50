"""Plots, dashboards and reports. The names stand in `__init__.pyi`, and load when first used.

From the top down: `dashboard`, `report` and `figures` are what a user gets; `summary` says what a
cube holds; `subjects` know the analyses; `drawing` knows HoloViews; `reading` knows cubes.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
