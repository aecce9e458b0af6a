"""The detection benchmark. docs/methods/detection.md describes it."""
