"""Numerics of the state-space and Markov-switching models."""
