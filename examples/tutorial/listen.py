"""Stands in for a chat channel in the tutorials: it prints each alert sent to json://127.0.0.1:8000/."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer


class PrintAlert(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        print(alert["title"], alert["message"], sep="\n\n", end="\n\n", flush=True)
        self.send_response_only(200)
        self.end_headers()


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", 8000), PrintAlert).serve_forever()
