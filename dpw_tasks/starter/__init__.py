"""The starter monitor that `dpw init` writes.

`draft` sees column names and declared types alone, and `discovered` also what a charged release has shown.
Only `public` reads cells, and only of a file that the user has declared public.
"""

from dpw_tasks.starter.draft import write_starter
from dpw_tasks.starter.origin import Origin
from dpw_tasks.starter.request import Request

__all__ = ["Origin", "Request", "write_starter"]
