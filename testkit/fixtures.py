"""Stores, servers and a browser, each of a test's own. `tests/conftest.py` loads these as a plugin."""

import os
import shutil
import urllib.request
import uuid

import numpy as np
import pytest
from sqlalchemy import NullPool, create_engine, make_url

from dpw_tasks.store import Store
from testkit.sites import Site
from testkit.webhook import Receiver


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'store.db'}"


@pytest.fixture
def postgresql_url():
    if not (server := os.environ.get("DPW_TEST_POSTGRES")):
        pytest.skip("DPW_TEST_POSTGRES names no PostgreSQL server")
    name, engine = f"dpw_{uuid.uuid4().hex}", create_engine(server, isolation_level="AUTOCOMMIT")
    with engine.connect() as db:
        db.exec_driver_sql(f"CREATE DATABASE {name}")
        yield make_url(server).set(database=name).render_as_string(hide_password=False)
        db.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    engine.dispose()


@pytest.fixture(params=["sqlite", "postgresql"])
def store_url(request):
    """A new, empty store of each kind."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def site(tmp_path, store_url):
    with Store.open(store_url) as store:
        yield Site(tmp_path, store)


@pytest.fixture
def sqlite_site(tmp_path, sqlite_url):
    with Store.open(sqlite_url) as store:
        yield Site(tmp_path, store)


@pytest.fixture
def rng():
    return np.random.default_rng()


@pytest.fixture
def receiver():
    with Receiver() as listening:
        yield listening


def _server(variable: str) -> str:
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


@pytest.fixture
def postgres():
    """An open connection to an empty database, and its URL."""
    server = make_url(_server("DPW_TEST_POSTGRES")).set(drivername="postgresql")
    psycopg = pytest.importorskip("psycopg")
    name = f"read_{uuid.uuid4().hex}"
    url = server.set(database=name).render_as_string(hide_password=False)
    with psycopg.connect(server.render_as_string(hide_password=False), autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} ENCODING 'UTF8' TEMPLATE template0")
        with psycopg.connect(url, autocommit=True) as connection:
            yield connection, url
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def mariadb_url():
    """An empty database."""
    server, name = make_url(_server("DPW_TEST_MARIADB")), f"read_{uuid.uuid4().hex}"
    with create_engine(server, poolclass=NullPool).connect() as admin:
        admin.exec_driver_sql(f"CREATE DATABASE {name}")
        yield server.set(database=name).render_as_string(hide_password=False)
        admin.exec_driver_sql(f"DROP DATABASE {name}")


@pytest.fixture
def bucket():
    """A client on an empty bucket, its s3:// path, and the `storage` settings that reach it."""
    endpoint, name = _server("DPW_TEST_S3"), uuid.uuid4().hex
    store = pytest.importorskip("obstore.store")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(urllib.request.Request(f"{endpoint}/{name}", method="PUT")).close()
    storage = {
        "endpoint": endpoint,
        "region": "us-east-1",
        "access_key_id": "k",
        "secret_access_key": "hunter2",
    }
    return store.S3Store(name, client_options={"allow_http": True}, **storage), f"s3://{name}", storage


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
