"""Numerics of mode counts and modality tests."""
