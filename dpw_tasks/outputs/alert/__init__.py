"""Alerts: queued with the result that causes them, then sent through Apprise until they arrive."""

from dpw_tasks.outputs.alert.delivery import deliver_pending, send_now, target_problems
from dpw_tasks.outputs.alert.notice import Notice

__all__ = ["Notice", "deliver_pending", "send_now", "target_problems"]
