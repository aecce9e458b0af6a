"""The speed benchmark. From the repository's root: python -m benchmarks.speed"""
