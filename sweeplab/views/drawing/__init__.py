"""Marks, scales, maps and lines, for any cube. Nothing here knows an analysis."""
