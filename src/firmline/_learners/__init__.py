"""Ways to fit rows, and the blend of them."""
