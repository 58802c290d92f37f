"""Runs inside a container: serves a folder on loopback, as a slow or a bad mirror if asked."""

import argparse
import os
import ssl
import threading
import time
from contextlib import nullcontext, suppress
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

_BLOCK = 2**15


class Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    settings: argparse.Namespace
    busy_until: float = 0
    dropped = 0
    line = threading.Lock()
    """All connections use this one lock, so that parallel downloads share the bandwidth."""

    def setup(self) -> None:
        super().setup()
        self.log_message("connected")

    def finish(self) -> None:
        super().finish()
        if self.settings.tls:  # OpenSSL 3 treats a close without notice as an attack.
            with suppress(OSError):
                self.connection.unwrap()

    def do_GET(self) -> None:
        if self.settings.redirect:
            self.send_response(HTTPStatus.FOUND)
            self.send_header("Location", self.settings.redirect + self.path)
            self.send_header("Content-Length", "0")
            self.end_headers()
            return
        if self.settings.busy and self.settings.only in self.path:
            Handler.busy_until = Handler.busy_until or time.monotonic() + self.settings.busy
            if time.monotonic() < Handler.busy_until:
                self.send_error(HTTPStatus.SERVICE_UNAVAILABLE)
                return
        if Handler.dropped < self.settings.drop and self.settings.only in self.path:
            Handler.dropped += 1
            self.log_message("dropped %s", self.path)
            time.sleep(self.settings.stall)
            self.close_connection = True
            return
        super().do_GET()

    def copyfile(self, source: Any, outputfile: Any) -> None:
        while block := source.read(_BLOCK):
            if self.settings.rate:
                with nullcontext() if self.settings.each else self.line:
                    time.sleep(len(block) / self.settings.rate)
            outputfile.write(block)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--rate", type=float, help="bytes a second")
    parser.add_argument("--each", action="store_true", help="for each connection, not for all")
    parser.add_argument("--busy", type=float, help="answer 503 for this many seconds")
    parser.add_argument("--drop", type=int, default=0, help="hang up on this many requests")
    parser.add_argument("--stall", type=float, default=0, help="after this many seconds")
    parser.add_argument("--only", default="", help="and only for paths that contain this")
    parser.add_argument("--tls", help="serve https with the certificate and key in this file")
    parser.add_argument("--clients", help="and only to clients that have this certificate")
    parser.add_argument("--redirect", help="send every request on to this address")
    Handler.settings = settings = parser.parse_args()
    server = ThreadingHTTPServer(
        ("127.0.0.1", settings.port), partial(Handler, directory=settings.folder)
    )
    if settings.tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(settings.tls)
        if settings.clients:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(settings.clients)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    if not os.fork():  # The parent exits, so the caller goes on once the port is open.
        os.dup2(2, 1)
        server.serve_forever()
    print(server.server_port)


if __name__ == "__main__":
    main()
