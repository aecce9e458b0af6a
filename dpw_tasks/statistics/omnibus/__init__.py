"""The default test: many scores, each scaled to one sensitivity, whose maximum gets one draw of noise.

Every proof here compares two tables that differ in the values of one row, and are shuffled and split alike.
Its notation is set out in `sizes`. The tests that it names are in tests/statistics/omnibus/.
"""
