"""The Prefect flows and the `dpw` command."""
