"""`Model`, and the analyses that it derives from its equations."""
