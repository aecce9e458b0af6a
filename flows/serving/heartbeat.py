"""Signs of life for the outside: a URL that dpw calls, and Prefect's health check that others call."""

import threading
import time
from datetime import UTC, datetime
from urllib.parse import urlsplit

from dpw_tasks.errors import InputError
from flows.terminal.console import announce

BEAT_SECONDS = 60
ANSWER_SECONDS = 20


class Heartbeat:
    """Calls the URL at most once a minute. The URL is a secret, so this uses a client that logs nothing."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and not parts.username
        except ValueError:
            usable = False
        if not usable:
            raise InputError("The heartbeat URL must begin with http:// or https://, and name no user.")
        self._url, self._due, self._failing = url, 0.0, False

    def beat(self) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + BEAT_SECONDS
            threading.Thread(target=self._call, name="heartbeat", daemon=True).start()

    def _call(self) -> None:
        import urllib.request

        try:
            urllib.request.urlopen(self._url, timeout=ANSWER_SECONDS).close()
            self._failing = False
        except Exception:  # its text could hold the URL
            if not self._failing:
                announce("The heartbeat URL could not be reached, or refused the call.", "yellow")
            self._failing = True


class HealthCheck:
    """Prefect's own `/health` for a runner, served if PREFECT_RUNNER_SERVER_ENABLE is set."""

    def __init__(self) -> None:
        from prefect.runner import Runner
        from prefect.settings import PREFECT_RUNNER_SERVER_ENABLE

        self._runner = Runner(name="dpw")
        if PREFECT_RUNNER_SERVER_ENABLE.value():
            from prefect.runner.server import start_webserver

            threading.Thread(target=start_webserver, args=[self._runner], daemon=True).start()

    def beat(self) -> None:
        self._runner.last_polled = datetime.now(UTC)
