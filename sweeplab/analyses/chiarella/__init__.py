"""Analyses of the Chiarella model."""
