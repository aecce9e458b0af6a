"""A database and a bucket of each test's own, on the servers that the environment names."""

import os
import urllib.request
import uuid

import pytest
from sqlalchemy import make_url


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
