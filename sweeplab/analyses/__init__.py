"""Analyses: labels, units and checks around the numerics."""
