"""A whole cube as findings, figures and tables, for the report and the dashboard alike."""
