"""Analyses of a universe of assets: what they share, and what stands out."""
