"""Sizes past which input is refused, each well above real use."""

CONFIG_BYTES = 1_000_000
CONFIG_DEPTH = 20
CONFIG_NODES = 200_000
COLUMNS = 1_000
CATEGORIES = 50_000
WINDOWS = 20_000
LINE_BYTES = 4_000_000
