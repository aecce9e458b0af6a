"""Audits from Python, with the ledger, alerts and results of the `dpw` command."""

from dpw_tasks.library.calls import audit, backfill, history, link

__all__ = ["audit", "backfill", "history", "link"]
