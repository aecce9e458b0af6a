"""From files and queries to batches of cells. The config and the header decide how; no cell does."""
