"""One offline HTML page, made from the store alone. It sees only released things, so it spends nothing."""

from dpw_tasks.outputs.report.page import write_report

__all__ = ["write_report"]
