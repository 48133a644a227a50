"""From files to monthly price series."""
