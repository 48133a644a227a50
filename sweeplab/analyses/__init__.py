"""Analyses: labels, units and checks around the numerics."""

import lazy_loader

__getattr__ = lazy_loader.attach(__name__, submodules=["models"])[0]
