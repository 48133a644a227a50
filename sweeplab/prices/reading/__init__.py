"""The steps from a file to a table of dated numbers."""
