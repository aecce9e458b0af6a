"""The audit, as plain functions: read, validate, count, charge, draw, record, alert.

Prefect runs this same sequence, through `Hooks.step`.
"""

from dpw_tasks.engine.alerting import report_failure, retry_alerts
from dpw_tasks.engine.decisions import accept_window, link_source
from dpw_tasks.engine.hooks import Hooks
from dpw_tasks.engine.preview import Cost, check, cost
from dpw_tasks.engine.sequence import audit_latest, audit_load, audit_window, backfill

__all__ = [
    "Cost",
    "Hooks",
    "accept_window",
    "audit_latest",
    "audit_load",
    "audit_window",
    "backfill",
    "check",
    "cost",
    "link_source",
    "report_failure",
    "retry_alerts",
]
