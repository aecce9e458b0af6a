"""dpw inside Prefect: its steps as tasks, and a task for your own flow."""

from dpw_tasks.prefect.gate import LoadStopped, stop_on_drift

__all__ = ["LoadStopped", "stop_on_drift"]
