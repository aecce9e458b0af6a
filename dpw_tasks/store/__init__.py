"""The store: results, the privacy ledger and waiting alerts. It holds public and released values only."""

from dpw_tasks.store.address import StoreError
from dpw_tasks.store.store import Store
from dpw_tasks.store.views import Budget, Entry, MonitorState

__all__ = ["Budget", "Entry", "MonitorState", "Store", "StoreError"]
