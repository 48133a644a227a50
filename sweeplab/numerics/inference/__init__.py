"""Posteriors of any discrete model: filters generated from its graph, and a sampler."""
