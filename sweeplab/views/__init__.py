"""From a cube to plots, dashboards and reports."""
