"""The config decides where S3's clients connect and with what, and each refusal names its cause."""

import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import polars as pl
import pytest

from dpw_tasks import InputError
from dpw_tasks.sources import s3
from testkit.kept import iceberg_table, in_delta
from testkit.reading import read, windowed_of

ROW = pl.DataFrame({"x": [1], "kind": ["a"]})
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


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


@pytest.fixture
def relay(bucket):
    """An endpoint in front of the test server, and the session tokens that it was sent."""
    tokens = set()

    class Relay(BaseHTTPRequestHandler):
        def do_GET(self):
            tokens.add(self.headers.get("x-amz-security-token"))
            passed = {key: value for key, value in self.headers.items() if key.lower() != "host"}
            request = urllib.request.Request(
                bucket[2]["endpoint"] + self.path, None, passed, method=self.command
            )
            try:
                answer = DIRECT.open(request)
            except urllib.error.HTTPError as error:
                answer = error
            with answer:
                self.send_response_only(answer.status)
                for key, value in answer.headers.items():
                    self.send_header(key, value)
                self.end_headers()
                self.wfile.write(answer.read())

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Relay) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", tokens
        server.shutdown()


@pytest.mark.parametrize("form", ["parquet", "delta", "iceberg"])
def test_the_config_wins_over_the_environment(tmp_path, monkeypatch, bucket, relay, form):
    (client, root, storage), (endpoint, tokens) = bucket, relay
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    if form == "iceberg":
        keys = {f"s3.{key.replace('_', '-')}": value for key, value in storage.items()}
        iceberg_table(ROW, tmp_path, location=f"{root}/iceberg", **keys)
    else:
        in_delta(ROW, tmp_path) if form == "delta" else ROW.write_parquet(tmp_path / form)
        for file in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
            client.put(str(file.relative_to(tmp_path)), file.read_bytes())
    for name in ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"):
        monkeypatch.setenv(name, f"{endpoint}/elsewhere")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "of-other-keys")
    s3._client.cache_clear()
    if form == "iceberg":
        with pytest.raises(InputError, match="AWS_SESSION_TOKEN"):
            read(f"{root}/{form}", storage=storage | {"endpoint": endpoint})
        monkeypatch.delenv("AWS_SESSION_TOKEN")
    assert read(f"{root}/{form}", storage=storage | {"endpoint": endpoint}) == [(1, "a")]
    assert tokens == ({None, ""} if form == "delta" else {None})
