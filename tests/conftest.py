"""Keeps every test away from the user's own store, and to one thread of linear algebra."""

import os

import pytest

import flows.lazy_gc  # noqa: F401

# Tests run side by side; NumPy reads these when it is first imported.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

pytest_plugins = ["testkit.fixtures"]


@pytest.fixture(scope="session", autouse=True)
def _own_folders(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(home / "data"))
        patch.setenv("XDG_STATE_HOME", str(home / "state"))
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        patch.setenv("DPW_STORE", f"sqlite:///{home / 'store.db'}")
        patch.delenv("PREFECT_API_URL", raising=False)
        yield
