import os
import uuid

import pytest
from sqlalchemy import create_engine, make_url

from dpw_tasks.record import Store
from tests.ledger.receiving import Receiver
from tests.ledger.sites import Site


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
def receiver():
    with Receiver() as listening:
        yield listening
