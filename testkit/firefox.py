"""Debian's Firefox, driven through WebDriver BiDi. Playwright drives only its own build."""

import json
import os
import re
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

# Firefox would otherwise call its maker for updates and settings, and send telemetry.
QUIET = {
    "app.normandy.enabled": False,
    "app.shield.optoutstudies.enabled": False,
    "app.update.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "nimbus.rollouts.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
}


class Tab:
    def __init__(self, socket):
        self._socket = socket
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.getTree")["contexts"][0]["context"]

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self._socket.recv(timeout=120))
        assert reply["type"] == "success", reply
        return reply["result"]

    def ask(self, method, **params):
        return self._send(method, context=self._context, **params)

    def show(self, path, width):
        self.ask("browsingContext.setViewport", viewport={"width": width, "height": 800})
        self.ask("browsingContext.navigate", url=path.as_uri(), wait="complete")

    def evaluate(self, function):
        call = {"expression": f"JSON.stringify(({function})() ?? null)", "awaitPromise": False}
        outcome = self._send("script.evaluate", target={"context": self._context}, **call)
        assert outcome["type"] == "success", outcome
        return json.loads(outcome["result"]["value"])


@contextmanager
def firefox_tab(executable, profile):
    profile.mkdir()
    (profile / "user.js").write_text("".join(f"user_pref({json.dumps(it)[1:-1]});\n" for it in QUIET.items()))
    command = [executable, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
    env = os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}  # or it ignores services.settings.server
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line)))
            with connect(f"{address}/session", proxy=None, max_size=None) as socket:
                yield Tab(socket)
        finally:
            process.terminate()
