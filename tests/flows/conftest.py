import pytest

from flows.orchestrate.connection import local_server
from testkit.serving import prefect_client


@pytest.fixture(autouse=True)
def _own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("DPW_STORE", f"sqlite:///{tmp_path / 'store.db'}")


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    """One real server for the tests marked `xdist_group("prefect")`."""
    with local_server(tmp_path_factory.mktemp("prefect")) as server:
        yield server


@pytest.fixture(scope="session")
def prefect_api(prefect_server):
    """Posts to the server's API, and returns its answer."""
    settings = prefect_server.client_settings
    with prefect_client(settings["PREFECT_API_URL"], settings["PREFECT_API_AUTH_STRING"]) as api:
        yield api
