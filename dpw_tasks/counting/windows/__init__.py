"""Which window each row lies in, and with `unit`, which rows are kept."""
