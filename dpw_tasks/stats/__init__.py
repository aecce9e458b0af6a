"""The paper's separation rates, in `rates`. They read no data."""
