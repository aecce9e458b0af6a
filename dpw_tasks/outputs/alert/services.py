"""One of a target's URLs, set up through Apprise so that a message arrives whole, once, and as what it is."""

import logging
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl

from dpw_tasks.config.base import reveal
from dpw_tasks.config.operations import Alert
from dpw_tasks.errors import InputError
from dpw_tasks.outputs.alert.message import Message, alarming, compose, ended
from dpw_tasks.outputs.alert.notice import TEST, Notice

THREAD_NAME = "dpw-alert"  # of each thread that sends
BRIEF = 700  # characters, which with a webhook's JSON around them stay within a kilobyte


class Service:
    """What the URL says for itself, such as `?rto=60` or `?overflow=split`, is kept."""

    def __init__(
        self, monitor: str, runbook: str | None, plugin: Any, stated: dict[str, str], seconds: float
    ) -> None:
        from apprise import OverflowMode

        self._monitor, self._runbook, self._plugin = monitor, runbook, plugin
        self._format = stated.get("format", "text").lower()
        # Apprise waits 4 seconds, and a slower target would get the message again on every retry.
        if "rto" not in stated:
            plugin.socket_read_timeout = seconds
        if "cto" not in stated:  # mail has no other limit
            plugin.socket_connect_timeout = seconds
        self.patience: float = max(seconds, plugin.socket_read_timeout)
        # Escaping can lengthen a message that fitted.
        if "overflow" not in stated and plugin.overflow_mode == OverflowMode.UPSTREAM:
            plugin.overflow_mode = OverflowMode.TRUNCATE
        self._limit = plugin.body_maxlen if plugin.overflow_mode == OverflowMode.TRUNCATE else None
        # With `map`, an incident service takes a recovery as the end of an incident, and not as a new one.
        if "action" not in stated and "map" in plugin.template_args.get("action", {}).get("values", ()):
            plugin.action = "map"
        self._keys_incidents = (
            getattr(plugin, "action", None) == "map" and getattr(plugin, "dedup", 0) is None
        )

    def tell(self, notices: Sequence[Notice], budget: str | None) -> bool:
        """Whether the service took it all."""
        try:
            return (self._tell_incidents if self._keys_incidents else self._tell)(notices, budget)
        except Exception:  # its text could hold the URL
            return False

    def _tell(self, notices: Sequence[Notice], budget: str | None) -> bool:
        """A webhook's limit is not known, so a long message that is refused is offered again in brief."""
        full, started = compose(self._monitor, notices, budget, self._runbook, self._limit), time.monotonic()
        if self._send(full):
            return True
        timed_out = time.monotonic() - started >= self._plugin.socket_read_timeout  # so it may have arrived
        brief = compose(self._monitor, notices, budget, self._runbook, min(BRIEF, self._limit or BRIEF))
        return brief != full and not timed_out and self._send(brief)

    def _tell_incidents(self, notices: Sequence[Notice], budget: str | None) -> bool:
        """Each alarm is an incident of its own, so that the end of one closes no other."""
        by_alarm: dict[str, list[Notice]] = {}
        for notice in [*alarming(notices), *(notice for notice in notices if notice.status == TEST)]:
            by_alarm.setdefault(notice.status, []).append(notice.model_copy(update={"ended": ()}))
        endings = [(status, [Notice(status="ok", ended=(status,))]) for status in sorted(ended(notices))]
        for status, own in [*by_alarm.items(), *endings]:
            self._plugin.dedup = f"dpw/{self._monitor}/{status}"
            if not self._tell(own, budget):
                return False
        return True

    def _send(self, message: Message) -> bool:
        from apprise import Apprise

        client = Apprise(self._plugin, asset=self._plugin.asset)
        return bool(client.notify(message.body, self._title(message), message.kind, body_format="text"))

    def _title(self, message: Message) -> str:
        """Apprise escapes only the body for a webhook, whose reader takes the title in the same format."""
        from apprise.conversion import convert_between
        from apprise.plugins import custom_form, custom_json, custom_xml

        webhooks = custom_json.NotifyJSON, custom_form.NotifyForm, custom_xml.NotifyXML
        format = self._format if isinstance(self._plugin, webhooks) else "text"
        return convert_between("text", format, message.title).replace("&nbsp;", " ")


class _ServiceOfApprise1(Service):
    """Only Apprise 1 installs beside Airflow 3.3. It escapes no Markdown, and resolves no incident."""

    def tell(self, notices: Sequence[Notice], budget: str | None) -> bool:
        if self._plugin.secure_protocol == "pagerduty":
            self._limit = 1000  # of PagerDuty's summary, which also holds the title
            if not (alarming(notices) or any(notice.status == TEST for notice in notices)):
                return True  # a recovery would open an incident
        return super().tell(notices, budget)

    def _send(self, message: Message) -> bool:
        if self._plugin.notify_format == "markdown":
            title, body = (re.sub(r"[][<>\\]", r"\\\g<0>", text) for text in (message.title, message.body))
            message = replace(message, title=title, body=body)
        return super()._send(message)


def services_of(monitor: str, alert: Alert, seconds: float) -> list[Service]:
    """One for each URL in the target's `url`. Each gets `seconds` to answer. Nothing is sent."""
    from apprise import Apprise, AppriseAsset, __version__
    from apprise.utils.parse import parse_urls

    _keep_urls_out_of_logs()
    # Apprise's own time limit would move the call to a pool that the interpreter waits for at exit.
    version_1 = __version__.startswith("1.")
    no_time_limit: dict[str, Any] = {} if version_1 else {"service_timeout": 0}
    # Its logos are left out, since a reader's client would fetch them from a host that nobody configured.
    # A redirect would turn the POST into an empty GET, whose 200 says nothing of the message.
    asset = AppriseAsset(
        app_id="dpw",
        app_desc="dpw",
        async_mode=False,
        http_redirects=False,
        image_url_mask="",
        image_url_logo="",
        **no_time_limit,
    )
    urls = parse_urls(reveal(alert.url))
    plugins = [Apprise.instantiate(url, asset=asset) for url in urls]
    if not plugins or any(plugin is None for plugin in plugins):
        raise InputError("Its url is not one that Apprise knows. For a webhook, write jsons://host/path.")
    service = _ServiceOfApprise1 if version_1 else Service
    return [
        service(monitor, alert.runbook, plugin, _stated_options(url), seconds)
        for url, plugin in zip(urls, plugins, strict=True)
    ]


def _stated_options(url: str) -> dict[str, str]:
    return {name.lower(): value for name, value in parse_qsl(url.partition("?")[2])}


def _keep_urls_out_of_logs() -> None:
    logging.getLogger("apprise").disabled = True
    for name in ("urllib3.connectionpool", "urllib3.connection", "urllib3.poolmanager", "urllib3.util.retry"):
        logging.getLogger(name).addFilter(_from_another_thread)


def _from_another_thread(record: logging.LogRecord) -> bool:
    return record.threadName != THREAD_NAME
