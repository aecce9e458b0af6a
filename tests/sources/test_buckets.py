"""The config decides where a cloud's clients connect and with what, and each refusal names its cause.

Google's store speaks S3's XML, so moto stands for it too. Azure needs Azurite: see docs/reference/data.md.
"""

import base64
import hmac
import json
import os
import urllib.request
import uuid
from email.utils import formatdate
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import polars as pl
import pytest
from obstore.store import AzureStore
from pyiceberg.io.pyarrow import PyArrowFileIO

from dpw_tasks import InputError
from dpw_tasks.config.data import Storage
from dpw_tasks.sources import buckets, clouds
from testkit.kept import iceberg_table, in_catalog, in_delta
from testkit.reading import read, windowed_of
from testkit.relay import DIRECT, Relay

ROW = pl.DataFrame({"x": [1], "kind": ["a"]})
FORMS = pytest.mark.parametrize("form", ["csv", "parquet", "delta", "iceberg"])
AZURITE_KEY = base64.b64encode(b"azurite").decode()


@pytest.fixture(autouse=True)
def nothing_else_is_asked(monkeypatch):
    """Every cloud's metadata service, and any host but this one, is a local server that must stay unused."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_"))]:
        monkeypatch.delenv(name)
    with Relay() as trap:
        for name in ("AWS_METADATA_ENDPOINT", "AWS_EC2_METADATA_SERVICE_ENDPOINT", "IDENTITY_ENDPOINT"):
            monkeypatch.setenv(name, trap.url)
        for name in ("GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"):
            monkeypatch.setenv(name, trap.url.removeprefix("http://"))
        for name, value in {"http_proxy": trap.url, "https_proxy": trap.url, "no_proxy": "127.0.0.1"}.items():
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        monkeypatch.setitem(buckets._RETRIES, "max_retries", 0)
        buckets._client.cache_clear()
        yield
    assert [request.path for request in trap.requests] == []


@pytest.fixture
def relay(bucket):
    with Relay(bucket[2]["endpoint"]) as server:
        yield server


class Staged(PyArrowFileIO):
    """Writes a bucket's files to a local folder."""

    def _local(self, location):
        return self.properties["staging"] + urlsplit(location).path

    def new_input(self, location):
        return super().new_input(self._local(location))

    def new_output(self, location):
        return super().new_output(self._local(location))


def put(form, client, root, folder, catalog=True):
    """Keep ROW under data/ in the bucket, and give the `data` keys that read it."""
    staging, data = folder / "staging", {"path": f"{root}/data"}
    (staging / "data").mkdir(parents=True)
    if form == "iceberg":
        io = {"py-io-impl": f"{__name__}.Staged", "staging": str(staging)}
        iceberg_table(ROW, folder, location=f"{root}/data", **io)
        data = in_catalog(folder) if catalog else data
        for number, file in enumerate(() if catalog else sorted(staging.rglob("*.json")), 1):
            file.rename(file.with_name(f"v{number}.metadata.json"))
    elif form == "delta":
        Path(in_delta(ROW, folder)["path"]).rename(staging / "data")
    else:
        getattr(ROW, f"write_{form}")(staging / "data" / f"t.{form}")
    for file in filter(Path.is_file, staging.rglob("*")):
        client.put(str(file.relative_to(staging)), file.read_bytes())
    return data


def test_refusals_and_changes(bucket):
    client, root, storage = bucket
    with pytest.raises(InputError, match="No data file"):
        read(f"{root}/absent.csv", storage=storage)
    with pytest.raises(InputError, match="404") as refusal:
        read(f"{root}x/t.csv", storage=storage)
    assert "hunter2" not in str(refusal.value)
    client.put("t.csv", b"x,kind\n1,a\n")
    taken = windowed_of(f"{root}/t.csv", storage=storage)
    client.put("t.csv", b"x,kind\n2,a\n")
    with pytest.raises(InputError, match="changed"):
        taken.verify_unchanged()


@pytest.mark.parametrize("path", ["in", "in//t.csv"])
def test_a_key_with_an_empty_part_is_named(bucket, path):
    _, root, storage = bucket
    address = f"{storage['endpoint']}/{root[5:]}/in//t.csv"
    DIRECT.open(
        urllib.request.Request(address, b"x,kind\n1,a\n", {"Content-Type": "text/csv"}, method="PUT")
    ).close()
    with pytest.raises(InputError, match="holds //"):
        read(f"{root}/{path}", storage=storage)


@pytest.mark.parametrize("form", ["parquet", "delta", "iceberg"])
def test_the_config_wins_over_the_environment(tmp_path, monkeypatch, bucket, relay, form):
    client, root, storage = bucket
    data = put(form, client, root, tmp_path) | {"storage": storage | {"endpoint": relay.url}}
    for name in ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"):
        monkeypatch.setenv(name, f"{relay.url}/elsewhere")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "of-other-keys")
    if form == "iceberg":
        with pytest.raises(InputError, match="AWS_SESSION_TOKEN"):
            read(None, **data)
        monkeypatch.delenv("AWS_SESSION_TOKEN")
    assert read(None, **data) == ROW.rows()
    tokens = {request.headers.get("x-amz-security-token") for request in relay.requests}
    assert tokens == ({None, ""} if form == "delta" else {None})


@pytest.mark.parametrize("scheme", ["s3", "gs", "az", "abfss"])
def test_without_credentials_no_client_is_made(monkeypatch, scheme):
    monkeypatch.setattr(buckets._obstore("s3://b").store, "from_url", None)
    with pytest.raises(InputError, match="needs credentials: set "):
        read(f"{scheme}://bucket/data")


@FORMS
def test_a_public_bucket_under_a_policy_for_one_folder(tmp_path, bucket, relay, form):
    def policy(request):
        address = urlsplit(request.path)
        key = unquote(address.path).removeprefix(f"/{root[5:]}").removeprefix("/")
        allowed = (key or parse_qs(address.query).get("prefix", [""])[0]).startswith("data/")
        return None if allowed else (403, {}, b"<Error><Code>AccessDenied</Code></Error>")

    (client, root, _), relay.answer = bucket, policy
    storage = {"endpoint": relay.url, "credentials": "none"}
    assert read(None, **put(form, client, root, tmp_path), storage=storage) == ROW.rows()
    with pytest.raises(InputError, match="403 Forbidden"):
        read(f"{root}/other", storage=storage)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((301, {"x-amz-bucket-region": "eu-west-1"}, b""), "in the region eu-west-1, not us-east-1"),
        ((400, {}, b"the region 'us-east-1' is wrong; expecting 'eu-west-1'"), "eu-west-1, not us-east-1"),
        ((301, {}, b""), "not in the region us-east-1"),
        ((400, {}, b""), "answered 400"),
    ],
)
def test_a_wrong_region_is_named(bucket, relay, answer, message):
    (_, root, storage), relay.answer = bucket, lambda request: answer
    with pytest.raises(InputError, match=message):
        read(f"{root}/t.csv", storage=storage | {"endpoint": relay.url})


@pytest.mark.parametrize("status", [503, 403])
@pytest.mark.parametrize("form", ["parquet", "iceberg"])
def test_a_listing_that_fails_on_its_second_page_is_an_error(tmp_path, bucket, relay, form, status):
    def paged(request):
        if "continuation-token" in request.path:
            return status, {}, b""
        request.path += "&max-keys=3" * ("list-type" in request.path)
        return None

    client, root, storage = bucket
    data = put(form, client, root, tmp_path, catalog=False) | {"storage": storage | {"endpoint": relay.url}}
    for number in range(3):
        client.put(f"data/_{number}", b"a marker")
    assert read(None, **data) == ROW.rows()
    relay.answer = paged
    with pytest.raises(InputError, match=f"answered {status}"):
        read(None, **data)


@pytest.mark.parametrize("signed_in", [True, False])
@FORMS
def test_google_cloud_storage(tmp_path, bucket, relay, form, signed_in):
    client, root, _ = bucket
    account = {"disable_oauth": True, "client_email": "", "private_key": "", "private_key_id": ""}
    (tmp_path / "key.json").write_text(json.dumps(account))
    keys = {"service_account": str(tmp_path / "key.json")} if signed_in else {"credentials": "none"}
    data = put(form, client, root.replace("s3:", "gs:"), tmp_path)
    assert read(None, **data, storage=keys | {"endpoint": relay.url}) == ROW.rows()


@pytest.fixture
def container():
    """An empty container in Azurite's account `dpw`, and the `storage` settings that reach it."""
    if not (server := os.environ.get("DPW_TEST_AZURITE")):
        pytest.skip("DPW_TEST_AZURITE is not set")
    name, headers = uuid.uuid4().hex, {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2021-08-06"}
    lines = ["PUT", *[""] * 11, *map(":".join, headers.items()), f"/dpw/dpw/{name}", "restype:container"]
    signature = base64.b64encode(hmac.digest(b"azurite", "\n".join(lines).encode(), "sha256")).decode()
    headers["Authorization"] = f"SharedKey dpw:{signature}"
    DIRECT.open(urllib.request.Request(f"{server}/dpw/{name}?restype=container", None, headers, method="PUT"))
    return name, {"endpoint": f"{server}/dpw", "account_name": "dpw", "account_key": AZURITE_KEY}


@pytest.mark.parametrize("root", ["az://{}", "abfss://{}@dpw.dfs.core.windows.net"])
@FORMS
def test_azure(tmp_path, container, form, root):
    name, storage = container
    client = AzureStore(name, client_options={"allow_http": True}, **storage)
    data = put(form, client, root.format(name), tmp_path)
    assert read(None, **data, storage=storage) == ROW.rows()
    with pytest.raises(InputError, match="403"):
        read(None, **data, storage=storage | {"account_key": "d3Jvbmc="})


def test_two_azure_containers_are_two_servers():
    storage = Storage(account_key=AZURITE_KEY)
    paths = [f"abfss://{name}@account.dfs.core.windows.net/visits" for name in ("north", "south")]
    assert len({clouds.host(path, storage) for path in paths}) == 2
