"""The store: results, the privacy ledger and waiting alerts. It holds public and released values only."""

from dpw_tasks.record.address import StoreError
from dpw_tasks.record.store import Store
from dpw_tasks.record.views import Budget, Entry, MonitorState

__all__ = ["Budget", "Entry", "MonitorState", "Store", "StoreError"]
