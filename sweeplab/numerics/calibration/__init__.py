"""Fitting the monthly Chiarella map to log prices. `fit.fit_model` is the entry point."""
