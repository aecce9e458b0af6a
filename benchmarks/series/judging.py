"""A monitor's verdicts, set against what was planted."""

from dataclasses import dataclass

from benchmarks.series.incidents import WARM_UP


@dataclass(frozen=True)
class Verdict:
    status: str
    columns: tuple[str, ...] = ()
    sentences: tuple[str, ...] = ()

    @property
    def alarms(self):
        return self.status in ("drift", "invalid")


NO_RESULT = Verdict("no result")


@dataclass(frozen=True)
class Score:
    """Each field maps windows to whether the thing happened in them."""

    quiet_alarms: dict[str, bool]  # the windows with no incident, after the warm-up
    all_quiet_alarms: dict[str, bool]  # with those of the warm-up
    found: dict[str, bool]
    untested: dict[str, bool]  # after the warm-up; a monitor that tests nothing is quiet too


def judge(planted, verdicts):
    """`verdicts` are by window. An alarm in a window with no rows, such as a closed day, is a quiet alarm."""
    alarmed = {window for window, verdict in verdicts.items() if verdict.alarms}
    quiet = sorted({*planted.windows, *alarmed} - planted.incidents.keys())
    return Score(
        {window: window in alarmed for window in quiet if window >= planted.windows[WARM_UP]},
        {window: window in alarmed for window in quiet},
        {
            window: window in alarmed and not set(incident.columns).isdisjoint(verdicts[window].columns)
            for window, incident in planted.incidents.items()
        },
        {
            window: window not in alarmed and verdicts.get(window, NO_RESULT).status != "ok"
            for window in planted.windows[WARM_UP:]
        },
    )
