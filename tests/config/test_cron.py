import asyncio
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from pydantic import ValidationError

from dpw_tasks.config.operations import Schedule


@pytest.mark.parametrize(
    "cron",
    [
        "0 6 * * 5L",
        "0 6 LW * *",
        "0 6 15W * *",
        "0 23/2 * * *",
        "0 6 * * 1-5#2",
        "0 6 1-7 * */7",
        "0 6 */2 * 1",
        "0 6 30 2 *",
        "R 6 * * *",
        "@daily",
        "* * * * * *",
    ],
)
def test_what_prefect_refuses_or_reads_otherwise_than_cron_is_refused(cron):
    with pytest.raises(ValidationError, match="cron"):
        Schedule(cron=cron)


@pytest.mark.parametrize("cron", ["0 6 * * L5", "0 6 * * 0#1", "0 6 L * *", "0 6 1,15 * MON", "0 6 */2 * *"])
def test_the_next_runs_are_those_that_prefects_server_schedules(cron):
    from prefect.server.schemas.schedules import CronSchedule

    theirs = asyncio.run(CronSchedule(cron=cron, timezone="Asia/Tokyo").get_dates(20, datetime.now(UTC)))
    assert list(islice(Schedule(cron=cron, timezone="Asia/Tokyo").next_runs(), 20)) == theirs


@pytest.mark.parametrize(("cron", "minutes"), [("* * * * *", 2), ("0 * * * *", 120), ("0 6 * * *", 360)])
def test_the_time_limit_follows_the_schedule_unless_it_is_given(cron, minutes):
    assert Schedule(cron=cron).limit == timedelta(minutes=minutes)
    assert Schedule(cron=cron, time_limit="9h").limit == timedelta(hours=9)


@pytest.mark.parametrize("zone", ["localtime", "posix/UTC", "Mars/Olympus"])
def test_a_zone_that_prefect_refuses_is_refused(zone):
    with pytest.raises(ValidationError, match="IANA"):
        Schedule(cron="0 6 * * *", timezone=zone)
