"""Run with `python -m benchmarks.soak`. It needs Debian's PostgreSQL, and exits 1 if a check fails."""

import os
import resource
import sys
import tempfile
from pathlib import Path

from benchmarks.soak import checks
from benchmarks.soak.postgres import Postgres
from benchmarks.soak.scenario import LAST_WINDOW, MONITORS, Scenario
from dpw_tasks.store import Store
from testkit.serving import Serving
from testkit.webhook import Receiver


def main():
    folder = Path(tempfile.mkdtemp(prefix="dpw-soak-"))
    print(f"The logs are in {folder}", flush=True)
    with Postgres() as postgres, Receiver() as receiver, Receiver() as outside:
        scenario = Scenario(folder, postgres, receiver)
        env = {"DPW_STORE": postgres.url, "DPW_HEARTBEAT_URL": f"http://127.0.0.1:{outside.server_port}/"}
        with Serving(folder, folder, env=env) as serving:
            scenario.play(serving)
            code, left = serving.stop(), serving.left()
        sent, faults, down = checks.messages_of(receiver), scenario.faults, scenario.target_down
        with Store.open(postgres.url) as store:
            problems = {
                f"each of {len(MONITORS) * LAST_WINDOW} windows is audited once or alerted": [
                    *checks.windows(store, sent)
                ],
                "each failure is told within three minutes": [*checks.untold(faults, sent, down)],
                f"none of {len(sent)} messages is false": [*checks.false_messages(faults, sent, down)],
                "hung queries do not pile up": [scenario.waiting_queries] * (scenario.waiting_queries > 1),
                "it exits 0, and no process is left": [*left, *[f"exit code {code}"] * bool(code)],
            }

    for message in sent:
        print(f"{(message.at - scenario.start) / 60:4.1f} min: {message.title}")
    for fault in faults:
        told = f", told after {checks.delay(fault, sent, down):.0f} s" if fault.told_by else ""
        print(f"{fault.name}: lasted {fault.end - fault.start:.0f} s{told}")
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"Heartbeats: {len(outside.visits)}. CPU time: {used.ru_utime + used.ru_stime:.0f} s.")
    print(f"Load average over 15 minutes: {os.getloadavg()[2]:.1f}, on {os.cpu_count()} cores.")
    for claim, found in problems.items():
        print(f"{'FAILED' if found else 'passed'}: {claim}", *found, sep="\n  ")
    return any(problems.values())


if __name__ == "__main__":
    sys.exit(main())
