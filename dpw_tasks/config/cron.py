"""Cron expressions. Prefect runs them with a copy of croniter, so only what both read alike is taken."""

import re
from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

# For each field, what Prefect refuses or reads otherwise. It has no W, for the nearest weekday, and it takes
# a step from a field's last value as a step from its first.
_NOT_IN_PREFECT = (r"(^|,)59/", r"(^|,)23/", r"(^|,)31/|w", r"(^|,)12/", r"-\w+#")


def times_after(cron: str, moment: datetime) -> Iterator[datetime]:
    """When the expression is next due, on the clock of the moment's zone."""
    from croniter import croniter

    times = croniter(cron, moment.replace(tzinfo=None))
    while True:
        yield times.get_next(datetime).replace(tzinfo=moment.tzinfo)


def check_zone(name: str) -> str:
    """Python also loads files such as `localtime` and `posix/UTC`, which Prefect refuses."""
    if name in ("localtime", "Factory") or name not in available_timezones():
        raise ValueError("name an IANA time zone, such as UTC or Europe/Paris")
    return name


def check_cron(cron: str) -> str:
    fields = cron.split()
    try:
        # The parser draws a time for R and H, which Prefect's server refuses.
        if len(fields) != 5 or any(field[0] in "RrHh" for field in fields):
            raise ValueError
        if any(map(re.search, _NOT_IN_PREFECT, cron.lower().split())):
            raise ValueError
        next(times_after(cron, datetime.now(ZoneInfo("UTC"))))
    except Exception:  # it has errors of many kinds, also for a day that never comes
        raise ValueError(
            'write five cron fields that name a time, such as "0 6 * * *" for each day at 06:00, or '
            '"0 6 * * L5" for the last Friday of each month'
        ) from None
    days = fields[2], fields[4]
    if "*" not in days and any(day.startswith("*") for day in days):
        raise ValueError(
            "with a day of the month and a day of the week, one of them starting with *, cron runs when both "
            "hold and Prefect when either does. Leave one as *, or write 0#1 for a month's first Sunday"
        )
    return cron
