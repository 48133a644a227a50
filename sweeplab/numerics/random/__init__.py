"""Random draws that are the same in any batch."""
