"""Global sensitivity and boundary refinement, built on sweeps."""
