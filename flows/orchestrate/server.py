"""The process of the local Prefect server. `connection.local_server` starts it on a listening socket."""

import os
import socket
import sys
import threading
import time

import uvicorn
from prefect.server.api.server import create_app

EXIT_SECONDS = 15  # for an orderly end, when there may be no parent left to insist


def main() -> None:
    config = uvicorn.Config(create_app(final=True), log_level="warning", timeout_graceful_shutdown=3)
    server = uvicorn.Server(config)

    def stop_with_parent() -> None:
        # The parent holds the other end of this pipe, so it closes however the parent ends.
        sys.stdin.read()
        server.should_exit = True
        time.sleep(EXIT_SECONDS)
        os._exit(1)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run(sockets=[socket.socket(fileno=int(sys.argv[1]))])
