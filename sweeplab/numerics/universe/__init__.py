"""Inference on many assets at once."""
