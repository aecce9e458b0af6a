"""Quiet alarms, and incidents found and named, on real series in their own order of time.

    pip install --constraint constraints.txt --editable '.[dev,benchmarks]'
    python -m benchmarks.series

For NannyML's figures on the same windows and incidents:

    python -m venv .venv/nannyml && .venv/nannyml/bin/pip install nannyml==0.13.1 statsmodels
    python -m benchmarks.series --held-out --nannyml .venv/nannyml/bin/python
"""

import argparse
import sys
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from benchmarks.series.incidents import KINDS, OTHER_KINDS, WARM_UP, plant
from benchmarks.series.judging import NO_RESULT, Score, judge
from benchmarks.series.running import MonitorFailed, run_dpw, run_nannyml
from benchmarks.tables import print_table
from testkit.real_series import PEOPLE, SERIES


def _arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"of {', '.join(SERIES)}; by default, all")
    add("--held-out", action="store_true", help="also run the tables that are not for tuning")
    add("--half", action="store_true", help="plant incidents of half the size")
    add("--other", action="store_true", help="plant the kinds of incident that are not for tuning")
    add("--people", action="store_true", help="run the same 2,000 people every day, on one budget a year")
    add("--seed", type=int, default=0, help="moves the incidents; dpw's noise is never seeded")
    add("--verbose", action="store_true", help="list each missed incident and each quiet alarm")
    add("--keep", action="store_true", help="keep the files, configs and stores, and say where")
    add("--nannyml", metavar="PYTHON", help="run NannyML with this interpreter, in place of dpw")
    asked = parser.parse_args()
    allowed = [name for name, series in SERIES.items() if asked.held_out or not series.held_out]
    if unknown := [name for name in asked.names if name not in allowed]:
        parser.error(f"{unknown[0]} is not one of {', '.join(allowed)}. Held-out tables need --held-out.")
    names = asked.names or ([] if asked.people else allowed)
    return asked, [SERIES[name] for name in names] + [PEOPLE] * asked.people


def _share(happened):
    return f"{sum(happened) / len(happened):.1%} ({sum(happened)} of {len(happened)})"


def _row(name, scores):
    return [
        name,
        *(
            _share([happened for score in scores for happened in getattr(score, field.name).values()])
            for field in fields(Score)
        ),
    ]


def _print_scores(scores):
    tuning, held_out = (
        {
            series.name: score
            for series, score in scores.items()
            if series.held_out == held and not series.unit
        }
        for held in (False, True)
    )
    rows = []
    for title, group in (("for tuning", tuning), ("held out", held_out)):
        rows += [_row(name, [score]) for name, score in group.items()]
        rows += [_row(f"**{title}**", group.values())] if group else []
    if tuning and held_out:
        rows.append(_row("**all**", (tuning | held_out).values()))
    if PEOPLE in scores:
        rows.append(_row(PEOPLE.name, [scores[PEOPLE]]))
    after = f"after {WARM_UP} windows"
    print_table(
        ["table", f"quiet alarms {after}", "in all windows", "found and named", f"untested {after}"], rows
    )


def _print_mistakes(planted, verdicts, score):
    mistakes = {window: "quiet alarm" for window, alarmed in score.all_quiet_alarms.items() if alarmed}
    for window, incident in planted.incidents.items():
        if not score.found[window]:
            mistakes[window] = f"missed {incident.kind} in {' and '.join(incident.columns)}"
    for window, mistake in sorted(mistakes.items()):
        verdict = verdicts.get(window, NO_RESULT)
        print(f"{planted.series.name} {window}: {mistake}: {verdict.status} {', '.join(verdict.columns)}")
        for sentence in verdict.sentences:
            print(f"    {sentence}")
    print(flush=True)


def _measure(series, asked, folder):
    planted = plant(series, OTHER_KINDS if asked.other else KINDS, 0.5 if asked.half else 1, asked.seed)
    try:
        verdicts = run_nannyml(planted, folder, asked.nannyml) if asked.nannyml else run_dpw(planted, folder)
    except MonitorFailed as failure:
        print(f"{series.name}: no window was tested. {failure}", file=sys.stderr)
        return judge(planted, {})
    score = judge(planted, verdicts)
    if asked.verbose:
        _print_mistakes(planted, verdicts, score)
    return score


def main():
    asked, chosen = _arguments()
    with TemporaryDirectory() as temporary:
        folder = Path(mkdtemp(prefix="dpw-series-") if asked.keep else temporary)
        _print_scores({series: _measure(series, asked, folder) for series in chosen})
    if asked.keep:
        print(f"The files are in {folder}.")


if __name__ == "__main__":
    main()
