"""What `dpw init --discover` counts in a few windows, for columns that nobody has declared.

Each statistic holds its sensitivity when a row is changed, added or removed, and none reads the row count.
"""
