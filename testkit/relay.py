"""A local HTTP server that stands in front of a test server, or in place of one."""

import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self)
        status, headers, body = self.server.answer(self) or self.passed_on()
        self.send_response_only(status)
        for key, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body if self.command != "HEAD" else b"")

    do_HEAD = do_PUT = do_POST = do_CONNECT = do_GET

    def passed_on(self):
        if not self.server.target:
            return 400, {}, b""
        # moto checks no signature, but wants one.
        headers = {key: value for key, value in self.headers.items() if key.lower() != "host"}
        headers["authorization"] = "AWS4-HMAC-SHA256 Credential=k/20240101/us-east-1/s3/aws4_request"
        request = urllib.request.Request(self.server.target + self.path, None, headers, method=self.command)
        try:
            answer = DIRECT.open(request)
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            return answer.status, {key.title(): value for key, value in answer.headers.items()}, answer.read()


class Relay(ThreadingHTTPServer):
    """`answer` may give a request's status, headers and body. Otherwise it is passed on to `target`."""

    def __init__(self, target=None, answer=lambda request: None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target, self.answer, self.requests = target, answer, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
