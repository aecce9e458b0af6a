"""What a monitor can see and what it will cost, from its config and row counts alone."""
