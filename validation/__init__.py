"""Studies that measure the size, power and coverage of our tests and intervals."""
