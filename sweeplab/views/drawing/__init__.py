"""Marks, scales, maps and lines, for any cube."""
