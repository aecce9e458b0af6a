"""What `run` and `backfill` print."""

from unittest.mock import patch

import pytest

from dpw_tasks.results import Estimate
from flows.terminal import console
from flows.terminal.results import print_results
from testkit.stored import around, change, level, reading, result


@pytest.fixture
def printed(capsys):
    def lines(results):
        with patch.object(console.out, "_width", 200):
            print_results(results)
        return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return lines


def year(**more):
    statuses = ["learning"] * 14 + ["ok"] * 100 + ["drift"] + ["ok"] * 250
    return [
        result(
            "m",
            f"d{at}",
            status,
            [change("age", severity=4)],
            readings=[level("age", 45)],
            epsilon_spent=1,
            **more,
        )
        for at, status in enumerate(statuses)
    ]


def test_a_quiet_year_takes_a_row_for_each_run_and_shows_levels(printed):
    lines = printed(year())
    assert lines[3:7] == [
        "d0 to d13 14 learning 1",
        "d14 to d113 100 ok 1",
        f"d114 drift 4.0 1 {change('age').summary}",
        "d115 to d364 250 ok 1",
    ]
    assert next(line for line in lines if line.startswith("age")).endswith("45 40 to 50 usual")
    assert not any('"past"' in line or "omnibus" in line for line in lines)
    assert len(lines) < 25


def test_replayed_windows_take_one_row_but_a_newest_alarm_keeps_its_own(printed):
    assert len([line for line in printed(year(replayed=True)) if "replayed" in line]) == 1
    assert f"d114 drift 4.0 replayed {change('age').summary}" in printed(year(replayed=True)[:115])


def test_a_share_that_only_chance_made_positive_has_no_column(printed):
    chance = Estimate(value=0.054, low=0.01, high=0.098)
    lines = printed([result("m", "w1", readings=[reading("age", 1, invalid=chance, missing=around(0.3))])])
    assert "column distance tolerance missing" in lines
    assert "age 1.0 (0.5 to 1.5) 2 within 30.0%" in lines


def test_a_clipped_reading_says_what_it_leaves_out(printed):
    clipped = reading("age", 1, clipped_to=(18, 80), beyond=around(0.01, 0.01))
    words = "age: measured on values from 18 to 80, which leaves out at most 2% of rows."
    assert words in printed([result("m", "w1", readings=[clipped])])
