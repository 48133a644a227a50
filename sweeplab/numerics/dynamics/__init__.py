"""Paths, laws, attractors and tangents of any model, from its equations."""
