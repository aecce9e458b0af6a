"""The privacy kernel."""
