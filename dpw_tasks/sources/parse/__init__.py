"""From cells to values, each cell alone and without raising."""
