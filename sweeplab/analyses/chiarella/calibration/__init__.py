"""Fitting the model to prices, and asking whether to believe the fit."""
