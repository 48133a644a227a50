"""Table 2 of the first paper: a calibration's mispricing, set beside its model's."""
