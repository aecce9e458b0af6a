"""A local HTTP server that stands where an alert target would."""

import json
import math
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "s3cr3t-t0ken"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, server = self.rfile.read(int(self.headers["Content-Length"])), self.server
        if server.answer == "trickle":  # never silent for long enough to meet a socket's timeout
            self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not server.closing.wait(0.1):
                self.wfile.write(b"z")
            return
        answer = 413 if len(body) > server.most_bytes else server.answer
        if answer == 200:
            server.times.append(time.time())
            server.messages.append(json.loads(body))
        server.closing.wait(server.delay)
        self.send_response(answer)
        self.send_header("Location", "/login")
        self.end_headers()

    def do_GET(self):
        self.server.visits.append(self.path)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.messages, self.closing = 200, [], threading.Event()
        self.times, self.visits, self.delay, self.most_bytes = [], [], 0, math.inf
        self.url = f"json://127.0.0.1:{self.server_port}/{TOKEN}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    @property
    def titles(self):
        return [message["title"] for message in self.messages]
