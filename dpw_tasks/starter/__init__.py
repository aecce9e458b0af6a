"""The starter monitor that `dpw init` writes.

`draft` sees column names and declared types alone. Only `public` reads cells, and only of a file that the
user has declared public.
"""

from dpw_tasks.starter.draft import write_starter

__all__ = ["write_starter"]
