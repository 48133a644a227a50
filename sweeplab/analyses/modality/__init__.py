"""Tests of how many modes a distribution has."""
