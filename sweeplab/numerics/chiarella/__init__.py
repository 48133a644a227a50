"""Numerics of the Chiarella model."""
