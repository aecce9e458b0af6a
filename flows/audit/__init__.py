"""The audit, as plain functions: read, validate, count, charge, draw, record, alert.

Prefect runs this same sequence, through `Hooks.step`.
"""

from flows.audit.accepting import accept_window
from flows.audit.alerting import report_failure, retry_alerts
from flows.audit.hooks import Hooks
from flows.audit.preview import Cost, check, cost
from flows.audit.sequence import audit_window, backfill

__all__ = [
    "Cost",
    "Hooks",
    "accept_window",
    "audit_window",
    "backfill",
    "check",
    "cost",
    "report_failure",
    "retry_alerts",
]
