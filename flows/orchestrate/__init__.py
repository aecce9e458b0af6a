"""Audits under Prefect. Only `connection` may be imported before a server is chosen."""

import os


def server_is_configured() -> bool:
    return bool(os.environ.get("PREFECT_API_URL"))
