import shutil

import pytest

from dpw_tasks.record import Store

# Chromium would otherwise call its maker for updates, and try to resolve names of its own.
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture
def store(tmp_path, monkeypatch):
    """An empty store, which `dpw` also uses."""
    monkeypatch.setenv("DPW_STORE", f"sqlite:///{tmp_path / 'store.db'}")
    with Store.open() as opened:
        yield opened


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)
