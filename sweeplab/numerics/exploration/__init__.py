"""Estimators behind the sensitivity lab: indices, boxes and response surfaces."""
