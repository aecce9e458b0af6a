"""Statistics of exact counts, each with its sensitivity. Nothing here draws noise."""
