"""The detection benchmark. docs/detection.md describes it."""
