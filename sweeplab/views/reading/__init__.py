"""What a study or a cube holds, and how that reads in words. Nothing here draws."""
