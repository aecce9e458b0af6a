"""Checks on a table: its public schema here, and rules on its private rows in `rules`."""

from dpw_tasks.validate.schema import check_schema

__all__ = ["check_schema"]
